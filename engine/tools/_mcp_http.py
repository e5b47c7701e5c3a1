"""Watches the HTTP replies of an MCP server, since the MCP library reports every bad one alike."""

from collections.abc import AsyncIterator
from typing import cast

import httpx
import httpx2
from django.conf import settings

from engine.core.errors import ToolError
from engine.core.values import load
from engine.net.failures import maybe_done, not_done
from engine.net.reply import Reply
from engine.net.reply_body import too_large


class ReplyWatcher:
    """Turns bad statuses and oversized replies into the same errors as the `http` tool raises."""

    def __init__(self) -> None:
        self._refusal: Reply | None = None
        self._too_large = False
        self._call_was_taken = False

    async def see(self, response: httpx2.Response) -> None:
        """A response hook of the HTTP client."""
        response.stream = _CappedStream(cast(httpx2.AsyncByteStream, response.stream), self)
        if response.request.method != "POST":
            return
        if response.is_success:
            # The library tries one version of the protocol after another, so a refusal may be overcome.
            self._refusal = None
            self._call_was_taken |= load(response.request.content.decode()).get("method") == "tools/call"
        elif not self._call_was_taken:
            self._refusal = Reply(
                url=httpx.URL(str(response.url)),
                status=response.status_code,
                headers=httpx.Headers(response.headers.raw),
                body=await response.aread(),
            )

    def check_size(self, received: int) -> None:
        if received > settings.TOOLSNODE_HTTP_MAX_BYTES:
            self._too_large = True
            raise httpx2.ReadError("The reply is too large.")

    def failure(self, *, asked: bool, once: bool) -> ToolError | None:
        """None if no reply was at fault. Until the tool has been `asked`, nothing can have happened."""
        if self._too_large:
            error = too_large(settings.TOOLSNODE_HTTP_MAX_BYTES)
            return maybe_done(str(error), once=True) if asked and once else error
        if self._refusal is None:
            return None
        error = self._refusal.failure(once=asked and once)
        if not asked and error.retryable is None:
            return not_done(str(error), error.kind, error.retry_after)
        return error


class _CappedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, watcher: ReplyWatcher) -> None:
        self._stream, self._watcher = stream, watcher

    async def __aiter__(self) -> AsyncIterator[bytes]:
        received = 0
        async for chunk in self._stream:
            received += len(chunk)
            self._watcher.check_size(received)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
