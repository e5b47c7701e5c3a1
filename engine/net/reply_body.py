"""Reads the body of an HTTP reply within a size limit, into memory or into a file."""

import asyncio
import zlib
from collections.abc import AsyncIterable, AsyncIterator
from typing import IO

import httpx

from engine.core.errors import ToolError
from engine.core.limits import LIMITS
from engine.net.failures import excerpt, refused

_MOST_INFLATED_BYTES = 1024 * 1024


def too_large(max_bytes: int, setting: str = "TOOLSNODE_HTTP_MAX_BYTES") -> ToolError:
    return refused(f"The reply is over the limit of {max_bytes:,} bytes ({setting}).", "too_large")


async def read_body(
    headers: httpx.Headers, chunks: AsyncIterable[bytes], max_bytes: int, *, may_cut: bool = False
) -> bytes:
    """With `may_cut`, a body that is too large gives its start, and no error."""
    body = bytearray()
    try:
        async for piece in _decoded(headers, chunks, max_bytes, "TOOLSNODE_HTTP_MAX_BYTES"):
            body += piece
    except ToolError as error:
        if not (may_cut and error.kind == "too_large"):
            raise
    return bytes(body)


async def save_body(headers: httpx.Headers, chunks: AsyncIterable[bytes], file: IO[bytes]) -> None:
    """The body may be as large as an attachment."""
    max_bytes, setting = LIMITS.max_attachment_bytes, "TOOLSNODE_MAX_ATTACHMENT_BYTES"
    if int(headers.get("Content-Length", 0)) > max_bytes:
        raise too_large(max_bytes, setting)
    async for piece in _decoded(headers, chunks, max_bytes, setting):
        await asyncio.to_thread(file.write, piece)
    await asyncio.to_thread(file.flush)


async def _decoded(
    headers: httpx.Headers, chunks: AsyncIterable[bytes], max_bytes: int, setting: str
) -> AsyncIterator[bytes]:
    """Decompresses a piece at a time, up to `max_bytes`.

    httpx would inflate each chunk whole, to as much as a thousand times its size, before any check.
    """
    coding = headers.get("Content-Encoding", "identity").strip().lower()
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # A gzip or a zlib header.
    received, room = 0, max_bytes
    async for chunk in chunks:
        received += len(chunk)
        if coding not in ("identity", "gzip", "deflate"):
            raise refused(f"The reply has the encoding '{excerpt(coding)}', not gzip.", "bad_reply")
        has_more = bool(chunk)
        while has_more:
            if coding == "identity":
                piece, has_more = chunk, False
            else:
                if inflater.eof:  # A gzip stream may have several members.
                    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
                piece = inflater.decompress(chunk, min(room + 1, _MOST_INFLATED_BYTES))
                chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                # After a full piece, zlib may hold further output although it has taken all of the chunk.
                has_more = bool(chunk) or (len(piece) == _MOST_INFLATED_BYTES and not inflater.eof)
            yield piece[:room]
            if (room := room - len(piece)) < 0 or received > max_bytes:
                raise too_large(max_bytes, setting)
    if received and coding != "identity" and not inflater.eof:
        raise zlib.error("the compressed reply ends early")
