"""An HTTP reply, and the error that its status means."""

import time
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
    """Empty if it went to the request's `download`."""

    @property
    def media_type(self) -> str:
        return str(self.headers.get("Content-Type", "")).partition(";")[0].strip().lower()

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
