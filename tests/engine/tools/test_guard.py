"""Requests go only to servers of the test's own, on loopback. Other ranges are judged without a socket."""

import ssl
from ipaddress import ip_address

import pytest
import trustme

from engine import ExecutionContext, ToolError
from engine.net import address_guard, client
from engine.tools.http import Http
from engine.tools.llm import Llm

HTTP = Http()
SECRET = "s3cret/token+1"


@pytest.fixture
def names(monkeypatch):
    """A fake resolver: every name is 127.0.0.1 unless the test queues other answers for it."""
    answers = {}

    async def resolve(host, port):
        return answers[host].pop(0) if host in answers else ["127.0.0.1"]

    monkeypatch.setattr(address_guard, "resolve", resolve)
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", SECRET)
    return answers


RESERVED = """
    127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.0.100 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::10.0.0.1 ::ffff:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1
"""


@pytest.mark.parametrize("address", RESERVED.split())
def test_private_and_reserved_ranges_are_not_public(address):
    assert not address_guard.is_public(ip_address(address))


@pytest.mark.parametrize("address", ["11.0.0.1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2a00::1"])
def test_other_ranges_are_public(address):
    assert address_guard.is_public(ip_address(address))


@pytest.mark.parametrize(
    ("host", "entry", "listed"),
    [
        ("a.test.", "A.test", True),
        ("a.test", "a.test:80", True),
        ("a.test", "a.test:81", False),
        ("b.a.test", "*.a.test", True),
        ("ba.test", "*.a.test", False),
        ("a.test.b.test", "a.test", False),
        ("127.0.0.9", "127.0.0.0/24", True),
        ("::1", "[::1]:80", True),
    ],
)
def test_what_an_entry_lists(host, entry, listed):
    assert address_guard.is_listed(host, 80, [entry]) is listed


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
async def test_a_name_that_resolves_to_loopback_is_refused(failure, serve, names, address):
    server, names["site.test"] = serve(), [[address]]
    error = await failure(HTTP, url=f"http://site.test:{server.port}")
    assert (error.kind, error.retryable, server.seen) == ("address_refused", False, [])
    assert "TOOLSNODE_HTTP_ALLOW" in str(error)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_however_it_is_written(failure, serve, host):
    server = serve()
    assert (await failure(HTTP, url=f"http://{host}:{server.port}")).kind == "address_refused"
    assert server.seen == []


async def test_it_connects_to_the_very_address_that_it_checked(call, serve, names, settings):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1/32"]
    server, names["site.test"] = serve(), [["127.0.0.2", "127.0.0.1"], ["127.0.0.2"]]
    await call(HTTP, url=f"http://site.test:{server.port}")
    assert server.seen[0].headers["Host"] == f"site.test:{server.port}"
    assert names["site.test"] == [["127.0.0.2"]]


async def test_a_redirect_is_checked_too(failure, serve, names, settings):
    settings.TOOLSNODE_HTTP_ALLOW = ["site.test"]
    inner = serve()
    outer = serve((302, {"Location": f"http://inner.test:{inner.port}"}, b""))
    assert (await failure(HTTP, url=f"http://site.test:{outer.port}")).kind == "address_refused"
    assert (len(outer.seen), inner.seen) == (1, [])


async def test_the_certificate_must_be_for_the_name(call, failure, serve, names, settings, monkeypatch):
    settings.TOOLSNODE_HTTP_ALLOW = ["*.test"]
    authority, ours, theirs = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    authority.configure_trust(ours)
    authority.issue_cert("site.test").configure_cert(theirs)
    monkeypatch.setattr(client, "tls_context", lambda: ours)
    plain = serve()
    server = serve(lambda seen: (200 if seen.path == "/" else 302, {"Location": plain.url}, b""), tls=theirs)
    assert (await call(HTTP, url=f"https://site.test:{server.port}"))["status"] == 200
    assert "certificate" in str(await failure(HTTP, url=f"https://other.test:{server.port}"))
    assert "https to http" in str(await failure(HTTP, url=f"https://site.test:{server.port}/down"))


@pytest.mark.parametrize(
    ("auth", "sent"),
    [
        ({}, f"Authorization: Bearer {SECRET}"),
        ({"auth": "basic"}, "Authorization: Basic czNjcmV0L3Rva2VuKzE="),
        ({"auth": "header", "auth_name": "X-Key"}, f"X-Key: {SECRET}"),
        ({"auth": "query", "auth_name": "key"}, "?key=s3cret%2Ftoken%2B1"),
    ],
)
async def test_a_credential_stays_with_its_origin(call, serve, names, settings, auth, sent):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    other = serve()
    home = serve(lambda seen: (302, {"Location": other.url if "/next" in seen.path else "/next"}, b""))
    await call(HTTP, {"headers": {"Cookie": "a=1"}}, url=home.url, credential="api", **auth)
    assert [sent in f"{each.path}{each.headers}" for each in home.seen + other.seen] == [True, True, False]
    assert "Cookie" not in other.seen[0].headers


async def test_a_bound_credential_goes_only_to_its_hosts(call, failure, serve, names, settings, monkeypatch):
    settings.TOOLSNODE_HTTP_ALLOW = ["*.test"]
    monkeypatch.setenv("TOOLSNODE_HOSTS_FOR_API", "site.test, https://secure.test")
    server = serve()
    await call(HTTP, url=f"http://site.test:{server.port}", credential="api")
    for host in ("other.test", "secure.test"):
        assert "HOSTS_FOR_API" in str(
            await failure(HTTP, url=f"http://{host}:{server.port}", credential="api")
        )
    assert len(server.seen) == 1


async def test_a_credential_goes_to_a_url_from_the_input_only_if_the_operator_lists_it(
    call, failure, serve, names, settings, monkeypatch
):
    settings.TOOLSNODE_HTTP_ALLOW = ["*.test"]
    server = serve()
    listed, other = ({"url": f"http://{host}.test:{server.port}"} for host in ("site", "other"))
    assert "TOOLSNODE_HOSTS_FOR_API" in HTTP.check_config({"credential": "api"})[0]
    with pytest.raises(ToolError, match="TOOLSNODE_HOSTS_FOR_API"):  # As in a version published earlier.
        await HTTP.execute(listed, ExecutionContext(config={"credential": "api"}))
    monkeypatch.setenv("TOOLSNODE_HOSTS_FOR_API", "site.test")
    assert (await failure(HTTP, other, credential="api")).kind == "credential_refused"
    assert server.seen == []
    await call(HTTP, listed, credential="api")
    assert server.seen[0].headers["Authorization"] == f"Bearer {SECRET}"


async def test_a_redirect_that_copies_the_query_does_not_take_the_credential_along(
    call, serve, names, settings
):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    other = serve()
    home = serve(lambda seen: (302, {"Location": other.url + seen.path}, b""))
    await call(HTTP, url=f"{home.url}/?page=2", credential="api", auth="query", auth_name="key")
    assert other.seen[0].path == "/?page=2"


async def test_a_models_key_follows_no_redirect_and_no_input(failure, serve, names, settings):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    other = serve()
    home = serve((307, {"Location": other.url}, b""))
    given = {"prompt": "Hello", "base_url": other.url}
    assert other.url in str(await failure(Llm(), given, base_url=home.url, credential="api"))
    assert (len(home.seen), other.seen) == (1, [])


async def test_a_database_url_is_never_sent(failure, serve, settings, monkeypatch):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", "postgresql://shop:hunter22@db.test/shop")
    assert (await failure(HTTP, url=serve().url, credential="shop")).kind == "credential_refused"
