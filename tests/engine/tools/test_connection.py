"""The ways in which a server can end a reply, or fail to."""

import asyncio
from contextlib import suppress

import pytest

from engine import OutcomeUnknown
from engine.net.client import Request, parse_url, send

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\npa\r\n"


async def post_to_a_server_that_sends(reply, body=b"{}"):
    answered = asyncio.Event()

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        assert await reader.readexactly(len(body)) == body
        writer.write(reply)
        writer.close()
        with suppress(ConnectionError):
            await writer.wait_closed()
        answered.set()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        url = parse_url(f"http://{host}/")
        try:
            return await send(Request(method="POST", url=url, body=body, once=True, also_allow=[host]))
        finally:
            await answered.wait()


@pytest.mark.parametrize(
    "reply",
    [
        OK + b"Content-Length: 4\r\n\r\npaid",
        OK + b"\r\npaid",
        CHUNKED + b"2\r\nid\r\n0\r\nTrailer: 1\r\n\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK + b"Content-Length: 4\r\n\r\npaid",
    ],
)
async def test_a_whole_reply_is_read_however_it_ends(reply):
    assert (await post_to_a_server_that_sends(reply, b"x" * 3_000_000)).body == b"paid"


@pytest.mark.parametrize(
    "reply",
    [b"", OK, OK + b"Content-Length: 4\r\n\r\npa", CHUNKED, b"hello\r\n\r\n", OK + b"A: b\r\n" * 100_000],
    ids=["nothing", "half-headers", "half-body", "half-chunks", "not-http", "endless-headers"],
)
async def test_a_broken_reply_is_an_unknown_outcome(reply):
    with pytest.raises(OutcomeUnknown, match="broke off"):
        await post_to_a_server_that_sends(reply)
