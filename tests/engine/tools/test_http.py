import gzip
import json
import time
import tracemalloc
import zlib
from email.utils import formatdate

import pytest

from engine import OutcomeUnknown
from engine.tools.http import Http

HTTP = Http()


@pytest.fixture(autouse=True)
def _allow(settings):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    settings.TOOLSNODE_HTTP_MAX_BYTES = 10_000


def test_the_effect_follows_the_method():
    effects = [
        HTTP.effect_for({"method": each}) for each in ("GET", "HEAD", "PUT", "DELETE", "POST", "PATCH")
    ]
    assert effects == ["none", "none", "repeatable", "repeatable", "once", "once"]
    assert HTTP.effect_for({}) == "none"
    assert HTTP.effect_for({"method": "POST", "idempotent": True}) == "repeatable"


async def test_json_goes_both_ways_with_an_idempotency_key(call, serve):
    server = serve(lambda seen: (201, {"Set-Cookie": "session=1"}, json.loads(seen.body)))
    value = {"id": 3544790567247868102, "name": "Zoë"}
    output = await call(HTTP, {"url": server.url, "json": value}, method="POST")
    assert (output["status"], output["body"]) == (201, value)
    assert "set-cookie" not in output["headers"]
    assert server.seen[0].headers["Idempotency-Key"] == "key-1"


async def test_text_stays_text_in_a_path_a_query_and_a_form(call, serve):
    server = serve()
    input = {
        "url": "http://other.test",
        "path": ["a/b..?c", 7],
        "query": {"q": "x&y=1", "no": None},
        "form": {"f": "a&b"},
    }
    await call(HTTP, input, url=f"{server.url}/v%2F1/?v=2", method="PUT")
    assert server.seen[0].path == "/v%2F1/a%2Fb..%3Fc/7?v=2&q=x%26y%3D1"
    assert server.seen[0].body == b"f=a%26b"


async def test_slashes_in_a_path_cannot_name_another_host(call, serve):
    server = serve()
    await call(HTTP, {"path": ["//other.test/"]}, url=server.url)
    assert server.seen[0].path == "/%2F%2Fother.test%2F"


@pytest.mark.parametrize(
    ("input", "words"),
    [
        ({"url": "ftp://files.test/"}, "not an http"),
        ({"url": "http://site.test:99999/"}, "not an http"),
        ({"url": "http://me:pw@site.test/"}, "user name"),
        ({"url": ""}, "no address"),
        ({"path": [".."]}, "path"),
        ({"path": ["7/../../users"]}, "path"),
        ({"path": ["..\\users"]}, "path"),
        ({"path": ["", "other.test"]}, "path"),
        ({"url": "http://site.test/orders/%2e%2e/users"}, "'..'"),
        ({"query": {"v": 3}}, "already has"),
        ({"headers": {"X-Note": "a\r\nX-Admin: 1"}}, "printable ASCII"),
        ({"headers": {"Host": "other.test"}}, "cannot be set"),
        ({"json": 1, "body": "1"}, "only one"),
    ],
)
async def test_a_bad_request_is_refused_unsent(failure, serve, input, words):
    server = serve()
    error = await failure(HTTP, {"url": f"{server.url}/?v=2"} | input, method="POST")
    assert words in str(error)
    assert (error.retryable, server.seen) == (False, [])


@pytest.mark.parametrize(
    "config",
    [
        {"auth": "basic"},
        {"credential": "a", "auth": "header"},
        {"headers": {"authorization": "x"}},
        {"url": "{{ input.url }}"},
        {"url": "nowhere"},
    ],
)
def test_a_bad_config_is_refused_at_publishing(config):
    assert len(HTTP.check_config(config)) == 1


@pytest.mark.parametrize(
    ("reply", "retryable", "unknown"),
    [
        ((429, {}, b""), True, False),
        ((503, {"Retry-After": "3"}, b""), True, False),
        ((404, {}, b""), False, False),
        ((503, {}, b""), None, True),
        ((500, {}, b""), None, True),
        (None, None, True),
        ((200, {"Content-Length": 99}, b"short"), None, True),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"text")[:-6]), None, True),
        ((200, {}, b"x" * 10_001), False, True),
        ((200, {"Content-Type": "application/json"}, b"[NaN]"), False, True),
    ],
)
async def test_a_post_is_retryable_only_if_nothing_happened(failure, serve, reply, retryable, unknown):
    url = serve(reply).url
    get, post = await failure(HTTP, url=url), await failure(HTTP, url=url, method="POST")
    assert (get.retryable, type(get) is OutcomeUnknown) == (retryable, False)
    assert (post.retryable, type(post) is OutcomeUnknown) == (None if unknown else retryable, unknown)


async def test_a_post_that_could_not_connect_is_retryable(failure, dead_port):
    assert (await failure(HTTP, url=f"http://127.0.0.1:{dead_port}", method="POST")).retryable is True


async def test_a_failure_after_see_other_does_not_repeat_the_post(failure, serve):
    server = serve(lambda seen: (303, {"Location": "/done"}, b"") if seen.path == "/" else (429, {}, b""))
    assert isinstance(await failure(HTTP, {"json": 1}, url=server.url, method="POST"), OutcomeUnknown)
    assert [(each.method, each.body) for each in server.seen] == [("POST", b"1"), ("GET", b"")]


async def test_a_temporary_redirect_keeps_the_body(call, serve):
    server = serve(lambda seen: (307, {"Location": "/new"}, b"") if seen.path == "/" else (204, {}, b""))
    output = await call(HTTP, {"json": 1}, url=server.url, method="POST")
    assert (output["url"], server.seen[1].body) == (f"{server.url}/new", b"1")


async def test_a_redirect_loop_ends(call, failure, serve):
    server = serve((302, {"Location": "/"}, b""))
    assert "5 redirects" in str(await failure(HTTP, url=server.url))
    assert (await call(HTTP, url=server.url, follow_redirects=False, accept_status=[302]))["status"] == 302


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), (formatdate(1e9 + 30, usegmt=True), 30), ("9" * 30, 86400), ("-1", 0), ("nan", None)],
)
async def test_retry_after_is_passed_on(failure, serve, monkeypatch, header, seconds):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    error = await failure(HTTP, url=serve((429, {"Retry-After": header}, b"slow down")).url)
    assert error.retry_after == seconds
    assert "429 Too Many Requests: slow down" in str(error)


@pytest.mark.parametrize(
    ("headers", "body", "config", "wanted"),
    [
        ({"Content-Type": "text/plain; charset=latin-1"}, b"\xe9", {}, "é"),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"a") + gzip.compress(b"b"), {}, "ab"),
        ({"Content-Encoding": "deflate"}, zlib.compress(b"[1]"), {"response": "json"}, [1]),
        ({}, b"\xff", {"response": "base64"}, "/w=="),
        ({"Content-Type": "application/json"}, b"{}", {"method": "HEAD"}, None),
    ],
    ids=["charset", "gzip", "deflate", "binary", "head"],
)
async def test_the_body_is_read_as_declared(call, serve, headers, body, config, wanted):
    assert (await call(HTTP, url=serve((200, headers, body)).url, **config))["body"] == wanted


async def test_a_compressed_reply_is_never_inflated_past_the_cap(call, failure, serve):
    server = serve((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(9_000_000))))
    await call(HTTP, url=serve().url)  # Imports take memory too.
    tracemalloc.start()
    try:
        error = await failure(HTTP, url=server.url)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()
    assert "TOOLSNODE_HTTP_MAX_BYTES" in str(error)


async def test_a_fixed_query_is_sent_as_it_was_written(call, serve, monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_KEY", "k7-token")
    fixed = "ping&city=K%F6ln&a=1&b=x%20y,z&a=2"
    moved = 307, {"Location": f"/new?{fixed}&key=k7-token"}, b""
    server = serve(lambda seen: (200, {}, {}) if seen.path.startswith("/new") else moved)
    auth = {"credential": "key", "auth": "query", "auth_name": "key"}
    await call(HTTP, {"path": [7], "query": {"q": "é"}}, url=f"{server.url}/?{fixed}", **auth)
    paths = [f"/7?{fixed}&q=%C3%A9&key=k7-token", f"/new?{fixed}&key=k7-token"]
    assert [each.path for each in server.seen] == paths


@pytest.mark.parametrize("input", [{"json": {"a": 1}}, {"form": {"a": 1}}, {"body": "a"}])
async def test_a_body_on_a_get_is_refused_unsent(failure, serve, input):
    server = serve()
    assert "`method`" in str(await failure(HTTP, input, url=server.url))
    assert server.seen == []


@pytest.mark.parametrize(
    ("charset", "body", "text"),
    [
        ("ISO-8859-1", b"\x93K\xf6ln\x94 \x80", "“Köln” €"),
        ("us-ascii", b"K\xf6ln", "Köln"),
        ("gb2312", "喆".encode("gbk"), "喆"),
        ("ISO-8859-1", "Köln".encode("utf-8-sig"), "Köln"),
        ("utf8mb4", "Köln".encode(), "Köln"),
    ],
)
async def test_text_is_decoded_as_a_browser_does(call, serve, charset, body, text):
    server = serve((200, {"Content-Type": f"text/plain; charset={charset}"}, body))
    assert (await call(HTTP, url=server.url))["body"] == text
