"""The ways in which a server can end a reply, or fail to, and which requests share a connection."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from engine import OutcomeUnknown, ToolError
from engine.net import idle_connections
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


WHOLE = OK + b"Content-Length: 2\r\n\r\nok"


@asynccontextmanager
async def server_that_sends(*replies):
    """Each request gets the next reply, and the last repeats. None closes the connection instead.

    Gives `post`, the writer of each request's connection, and the writers that are still open.
    """
    used, still_open = [], set()

    async def answer(reader, writer):
        still_open.add(writer)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"{}"):
                reply = replies[min(len(used), len(replies) - 1)]
                used.append(writer)
                if reply is None:
                    break
                writer.write(reply)
        writer.close()
        still_open.discard(writer)

    async def post(**options):
        options = {"shares_connection": True, "also_allow": [host], **options}
        return (await send(Request(method="POST", url=url, body=b"{}", **options))).body

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        url = parse_url(f"http://{host}/")
        yield post, used, still_open
        for writer in list(still_open):
            writer.close()
        await until_there_are(0, still_open)


async def until_there_are(count, connections):
    async with asyncio.timeout(30):
        while len(connections) != count:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_only_requests_that_ask_and_may_be_repeated_share_a_connection():
    async with server_that_sends(WHOLE) as (post, used, _):
        for options in ({}, {"once": True}, {"shares_connection": False}, {}):
            assert await post(**options) == b"ok"
        assert [used.index(each) for each in used] == [0, 1, 2, 0]
        with pytest.raises(ToolError, match="private or reserved"):
            await post(also_allow=[])


@pytest.mark.parametrize(
    "first", [WHOLE + WHOLE.replace(b"ok", b"no"), WHOLE.replace(OK, OK + b"Connection: close\r\n")]
)
async def test_a_connection_is_not_shared_after_extra_bytes_or_a_wish_to_close(first):
    async with server_that_sends(first, WHOLE) as (post, used, _):
        assert [await post(), await post()] == [b"ok", b"ok"]
        assert len(set(used)) == 2


async def test_what_a_server_sends_on_an_idle_connection_is_no_reply():
    async with server_that_sends(WHOLE) as (post, used, still_open):
        await post()
        used[0].write(b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")
        await until_there_are(0, still_open)
        assert await post() == b"ok"


async def test_the_late_reply_to_a_cancelled_request_reaches_no_other():
    async with server_that_sends(WHOLE, b"", WHOLE) as (post, used, _):
        await post()
        cancelled = asyncio.create_task(post())
        await until_there_are(2, used)
        cancelled.cancel()
        await asyncio.wait([cancelled])
        used[1].write(WHOLE.replace(b"ok", b"no"))
        assert await post() == b"ok"


async def test_a_request_is_sent_anew_only_if_its_shared_connection_gave_no_reply_at_all():
    async with server_that_sends(WHOLE, None, WHOLE, b"hello\r\n\r\n", None) as (post, used, _):
        assert [await post(), await post()] == [b"ok", b"ok"]
        for requests in (4, 5):
            with pytest.raises(ToolError, match="broke off"):
                await post()
            assert len(used) == requests


async def test_idle_connections_are_few_and_are_closed(monkeypatch):
    monkeypatch.setattr(idle_connections, "MOST_IDLE", 3)
    monkeypatch.setattr(idle_connections, "IDLE_SECONDS", 1)
    async with server_that_sends(WHOLE) as (post, used, still_open):
        for _ in range(2):
            await asyncio.gather(*(post() for _ in range(10)))
        assert len(set(used)) >= 17
        await until_there_are(0, still_open)
