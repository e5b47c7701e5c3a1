"""Reads an HTTP reply within a size limit, and turns its status into an error."""

import time
import zlib
from collections.abc import AsyncIterable
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import httpx

from engine.core.errors import ToolError
from engine.net.failures import excerpt, maybe_done, not_done, refused

_LONGEST_RETRY_AFTER = 24 * 3600.0
_NOT_PROCESSED_STATUSES = (408, 425, 429)


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    url: httpx.URL
    """Where the redirects ended, without any credential."""
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def charset(self) -> str | None:
        return httpx.Response(self.status, headers=self.headers).charset_encoding

    def failure(self, *, once: bool) -> ToolError:
        """The error for a status that the caller does not accept."""
        message = (
            f"{self.url.host} answered {self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()
        )
        if 300 <= self.status < 400 and "Location" in self.headers:
            message += f", and the redirect to {self._new_address()} was not followed."
        else:
            message += f": {excerpt(self.body)}" if self.body.strip() else "."
        delay = self.retry_after()
        # A bare 503 may come from a proxy whose upstream died halfway. With Retry-After, it is deliberate.
        # Some services, GitHub among them, send a rate limit as 403 with Retry-After.
        if self.status in _NOT_PROCESSED_STATUSES or (self.status in (403, 503) and delay is not None):
            return not_done(message, "http_status", delay)
        if self.status >= 500 or (once and self.status in (302, 303)):
            return maybe_done(message, once=once, kind="http_status", retry_after=delay)
        return refused(message, "http_status")

    def _new_address(self) -> str:
        """Where a redirect leads, without the query, which may hold a signature or a key."""
        location = self.headers["Location"]
        try:
            return excerpt(self.url.join(location).copy_with(userinfo=b"", query=None, fragment=None))
        except (httpx.InvalidURL, ValueError):
            return "an invalid address"

    def retry_after(self) -> float | None:
        text = self.headers.get("Retry-After", "").strip()
        try:
            date = parsedate_tz(text)
            seconds = mktime_tz(date) - time.time() if date else int(text)
        except (ValueError, OverflowError):
            return None
        return float(min(max(seconds, 0), _LONGEST_RETRY_AFTER))


def too_large(max_bytes: int) -> ToolError:
    return refused(
        f"The reply is over the limit of {max_bytes:,} bytes (TOOLSNODE_HTTP_MAX_BYTES).", "too_large"
    )


async def read_body(headers: httpx.Headers, chunks: AsyncIterable[bytes], max_bytes: int) -> bytes:
    """Reads and decompresses the body, up to `max_bytes`.

    httpx would inflate each chunk whole, to as much as a thousand times its size, before any check.
    """
    coding = headers.get("Content-Encoding", "identity").strip().lower()
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # A gzip or a zlib header.
    body, received = bytearray(), 0
    async for chunk in chunks:
        received += len(chunk)
        if coding == "identity":
            body += chunk
        elif coding not in ("gzip", "deflate"):
            raise refused(f"The reply has the encoding '{excerpt(coding)}', not gzip.", "bad_reply")
        else:
            while chunk and len(body) <= max_bytes:
                if inflater.eof:  # A gzip stream may have several members.
                    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
                body += inflater.decompress(chunk, max_bytes + 1 - len(body))
                chunk = inflater.unused_data
        if max(len(body), received) > max_bytes:
            raise too_large(max_bytes)
    if received and coding != "identity" and not inflater.eof:
        raise zlib.error("the compressed reply ends early")
    return bytes(body)
