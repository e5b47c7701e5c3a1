import asyncio
import email
import email.policy
import gzip
import hashlib
import random
import ssl
import tracemalloc
from contextlib import asynccontextmanager
from uuid import uuid4

import httpx
import pytest
import trustme

from engine import OutcomeUnknown, ToolError
from engine.core.limits import LIMITS
from engine.net import client
from engine.net.reply_body import read_body
from engine.net.upload import Upload
from engine.tools.http import Http

HTTP = Http()
PDF = b"%PDF-1.4\n" + random.Random(1).randbytes(1_000_000)
MEGABYTE = bytes(1024 * 1024)


@pytest.fixture(autouse=True)
def _allow(settings):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    settings.TOOLSNODE_HTTP_MAX_BYTES = 10_000


@asynccontextmanager
async def raw_server(answer, tls=None):
    """Calls `answer(reader, writer)` once a request's head has arrived."""

    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        try:
            await answer(reader, writer)
        finally:
            writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", ssl=tls) as server:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize(
    ("path", "headers", "name"),
    [
        ("/files/a%20b.pdf?key=1", {}, "a b.pdf"),
        ("/", {"Content-Type": "application/pdf"}, "download.pdf"),
        ("/7", {"Content-Disposition": 'attachment; filename="../../bill.pdf"'}, "bill.pdf"),
        ("/7", {"Content-Disposition": "inline; filename=e.pdf; filename*=UTF-8''%C3%A9.pdf"}, "é.pdf"),
        ("/7", {"Content-Encoding": "gzip", "Content-Type": "text/html"}, "7.html"),
    ],
)
async def test_a_reply_becomes_an_attachment(call, files, serve, path, headers, name):
    server = serve((200, headers, gzip.compress(PDF) if "Content-Encoding" in headers else PDF))
    stored = (await call(HTTP, url=server.url + path, response="attachment"))["body"]
    assert (stored["name"], stored["type"]) == (name, "application/pdf")
    assert await files.read(stored) == PDF


async def test_replies_other_than_a_file(call, failure, files, serve):
    url, config = serve((404, {}, b"No such bill")).url, {"response": "attachment"}
    assert "404 Not Found: No such bill" in str(await failure(HTTP, url=url, **config))
    accepted = await call(HTTP, url=url, accept_status=[404], **config)
    assert await files.read(accepted["body"]) == b"No such bill"
    assert (await call(HTTP, url=serve((204, {}, b"")).url, **config))["body"] is None
    assert (await call(HTTP, url=serve((200, {}, PDF)).url, method="HEAD", **config))["body"] is None
    cut = serve((200, {"Content-Length": 99}, b"short"))
    assert "broke off" in str(await failure(HTTP, url=cut.url, **config))


@pytest.mark.parametrize(
    "reply", [({}, PDF), ({"Content-Encoding": "gzip"}, gzip.compress(MEGABYTE * 4))], ids=["plain", "gzip"]
)
async def test_a_download_keeps_to_the_limit_of_attachments(failure, serve, monkeypatch, reply):
    monkeypatch.setattr(LIMITS, "max_attachment_bytes", 100_000)
    url = serve((200, *reply)).url
    error = await failure(HTTP, url=url, response="attachment")
    assert (error.kind, error.retryable) == ("too_large", False)
    assert "100,000 bytes (TOOLSNODE_MAX_ATTACHMENT_BYTES)" in str(error)
    assert isinstance(await failure(HTTP, url=url, response="attachment", method="POST"), OutcomeUnknown)


@pytest.mark.parametrize("seed", range(10))
async def test_a_compressed_reply_is_whole_however_it_is_cut_into_chunks(seed):
    draw = random.Random(seed)
    members = [
        bytes(draw.choice([0, 5, 2**20, 2**20 + 1, 2**21])) + draw.randbytes(draw.randrange(2))
        for _ in range(3)
    ]
    packed, whole, size = (
        b"".join(map(gzip.compress, members)),
        b"".join(members),
        draw.choice([1, 97, 10**6]),
    )

    async def chunks():
        for start in range(0, len(packed), size):
            yield packed[start : start + size]

    assert await read_body({"Content-Encoding": "gzip"}, chunks(), max(len(whole), len(packed))) == whole


async def test_a_reply_that_cannot_be_stored_does_not_hide_the_call(failure, files, serve, monkeypatch):
    async def full(*arguments):
        raise ToolError("The disk is full.", retryable=True)

    monkeypatch.setattr(files.attachments, "save", full)
    config = {"url": serve((200, {}, PDF)).url, "response": "attachment"}
    once = await failure(HTTP, method="POST", **config)
    repeatable = await failure(HTTP, method="POST", idempotent=True, **config)
    harmless = await failure(HTTP, **config)
    assert [(type(each), each.retryable) for each in (once, repeatable, harmless)] == [
        (OutcomeUnknown, None),
        (OutcomeUnknown, True),
        (ToolError, None),
    ]
    assert "The call was made, but 'download' could not be stored: The disk is full" in str(once)


async def test_a_reply_that_repeats_the_credential_is_not_stored(failure, serve, monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", "k7-shop-token")
    server = serve(lambda seen: (200, {}, PDF + seen.headers["Authorization"].encode()))
    error = await failure(HTTP, url=server.url, response="attachment", credential="shop")
    assert "It holds the credential 'shop'" in str(error)


async def test_an_attachment_is_the_body_and_is_sent_again_after_a_redirect(call, files, serve, monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", "k7-shop-token")
    second = serve()
    first = serve((307, {"Location": second.url}, b""))
    forged = await files.attach(PDF, "bill.pdf") | {"type": "text/html", "size": 1}
    await call(HTTP, {"body": forged}, url=first.url, method="POST", credential="shop")
    for (seen,) in (first.seen, second.seen):
        assert seen.body == PDF
        assert (seen.headers["Content-Type"], seen.headers["Idempotency-Key"]) == ("application/pdf", "key-1")
    assert "Authorization" not in second.seen[0].headers


async def test_a_form_with_attachments_is_multipart_and_the_same_each_time(call, files, serve):
    second = serve()
    first = serve((308, {"Location": second.url}, b""))
    scans = [await files.attach(PDF, 'a"; name="b.pdf'), await files.attach(b"", "empty")]
    form = {"scan": scans, "note": "Zoë\r\n--x", "paid": True, "tags": [1, 2], "absent": None}
    for _ in range(2):
        await call(HTTP, {"form": form}, url=first.url, method="PUT", headers={"Content-Type": "text/plain"})
    (body,) = {each.body for each in first.seen + second.seen}
    head = f"Content-Type: {second.seen[0].headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + body, policy=email.policy.HTTP).iter_parts()
    assert [
        (
            each.get_param("name", header="Content-Disposition"),
            each.get_filename(),
            each.get_payload(decode=True),
        )
        for each in parts
    ] == [
        ("note", None, "Zoë\r\n--x".encode()),
        ("paid", None, b"true"),
        ("tags", None, b"1"),
        ("tags", None, b"2"),
        ("scan", "a%22; name=%22b.pdf", PDF),
        ("scan", "empty", b""),
    ]


async def test_nothing_is_sent_without_the_attachment(failure, files, serve, monkeypatch):
    server, held = serve(), await files.attach(PDF, "bill.pdf")
    for given in ({"body": held | {"attachment": str(uuid4())}}, {"form": {"a": held, "b": {"no": "file"}}}):
        error = await failure(HTTP, given, url=server.url, method="POST")
        assert (type(error), error.kind, error.retryable) == (ToolError, "validation", False)
        assert str(error).startswith(f"input.{next(iter(given))}: ")

    def unreadable(*arguments):
        raise OSError("Input/output error")

    monkeypatch.setattr(files.attachments, "open", unreadable)
    error = await failure(HTTP, {"body": held}, url=server.url, method="POST")
    assert (error.retryable, server.seen) == (True, [])


async def test_an_early_refusal_ends_an_upload_and_an_early_success_does_not_hide_a_cut(failure, files):
    given, ended = {"body": await files.attach(MEGABYTE * 32, "large")}, asyncio.Event()

    async def refuse(reader, writer):
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        await ended.wait()

    async def accept_and_leave(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        await reader.readexactly(100_000)

    async with raw_server(refuse) as url:
        error = await failure(HTTP, given, url=url, method="POST")
        ended.set()
    assert (error.kind, error.retryable) == ("http_status", False)
    async with raw_server(accept_and_leave) as url:
        assert isinstance(await failure(HTTP, given, url=url, method="POST"), OutcomeUnknown)


@pytest.mark.parametrize("uses_tls", [False, True])
async def test_memory_stays_flat_both_ways(tmp_path, monkeypatch, uses_tls):
    count, received, tls = 64, hashlib.sha256(), None
    if uses_tls:
        authority, tls, trusting = (
            trustme.CA(),
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
            ssl.create_default_context(),
        )
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.configure_trust(trusting)
        monkeypatch.setattr(client, "tls_context", lambda: trusting)

    async def answer(reader, writer):
        await asyncio.sleep(0.2)  # A client without flow control would buffer all of its body meanwhile.
        for _ in range(count):
            received.update(await reader.readexactly(len(MEGABYTE)))
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        for _ in range(count):
            writer.write(MEGABYTE)
            await writer.drain()

    upload = Upload(count * len(MEGABYTE), lambda: (MEGABYTE for _ in range(count)))
    with (tmp_path / "reply").open("w+b") as file:
        async with raw_server(answer, tls) as url:
            tracemalloc.start()
            try:
                await client.send(
                    client.Request(method="PUT", url=httpx.URL(url), body=upload, download=file)
                )
                peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
        file.seek(0)
        assert hashlib.file_digest(file, "sha256").digest() == received.digest()
    assert peak < 16 * len(MEGABYTE)


def test_a_flow_downloads_a_file_and_uploads_it(flows, serve):
    source, target = serve((200, {}, PDF)), serve()
    get = {"tool": "http", "config": {"url": f"{source.url}/bill.pdf", "response": "attachment"}}
    put = {
        "tool": "http",
        "config": {"url": target.url, "method": "POST"},
        "input": {"body": "{{ get.body }}"},
    }
    assert flows.run({"get": get, "put": put})["status"] == "succeeded"
    assert [each.body for each in target.seen] == [PDF]


def test_a_number_as_the_body_is_still_sent_as_text(flows, serve):
    server = serve()
    post = {
        "tool": "http",
        "config": {"url": server.url, "method": "POST"},
        "input": {"body": "{{ input.body }}"},
    }
    assert [flows.run({"post": post}, {"body": each})["status"] for each in (7, [7])] == [
        "succeeded",
        "failed",
    ]
    assert [each.body for each in server.seen] == [b"7"]
