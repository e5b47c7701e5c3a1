"""`config.connection`: the operator's base address, which no path, input or redirect can leave."""

import posixpath
import random
from urllib.parse import unquote

import pytest

from engine import ToolError
from engine.net.base_address import base_address
from engine.tools.agent import Agent
from engine.tools.extract import Extract
from engine.tools.http import Http
from engine.tools.llm import Llm

HTTP, LLM = Http(), Llm()
KEY = "k7-erp-token-4411"
COMPLETION = {"choices": [{"message": {"content": "Hello"}}]}


@pytest.fixture
def erp(serve, monkeypatch, settings):
    settings.TOOLSNODE_HTTP_ALLOW = []
    server = serve()
    monkeypatch.setenv("TOOLSNODE_CONNECTION_ERP", f"{server.url}/api")
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_ERP", KEY)
    return server


@pytest.mark.parametrize(
    ("config", "given", "path"),
    [
        ({}, {}, "/api"),
        ({"url": "/orders?open"}, {"url": "/other"}, "/api/orders?open"),
        ({"url": ""}, {"url": "/other"}, "/api"),
        ({"url": "orders:batch"}, {"path": ["a/b"], "query": {"n": 1}}, "/api/orders:batch/a%2Fb?n=1"),
        ({}, {"url": "@localhost/me?next=../x"}, "/api/@localhost/me?next=../x"),
    ],
)
async def test_a_path_goes_below_the_private_address_with_its_credential(call, erp, config, given, path):
    await call(HTTP, given, connection="erp", **config)
    assert [(each.path, each.headers["Authorization"]) for each in erp.seen] == [(path, f"Bearer {KEY}")]


async def test_the_credential_is_optional_unless_the_node_says_how_to_send_it(call, erp, monkeypatch):
    await call(HTTP, connection="erp", auth="header", auth_name="X-Key")
    monkeypatch.delenv("TOOLSNODE_CREDENTIAL_ERP")
    await call(HTTP, connection="erp")
    assert [(each.headers["X-Key"], each.headers["Authorization"]) for each in erp.seen] == [
        (KEY, None),
        (None, None),
    ]
    with pytest.raises(ToolError, match="TOOLSNODE_CREDENTIAL_ERP"):
        HTTP.check_available({"connection": "erp", "auth": "basic"})


async def test_the_addresss_own_query_is_sent_and_cannot_be_replaced(call, failure, erp, monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CONNECTION_ERP", f"{erp.url}/api/?tenant=1")
    await call(HTTP, {"url": "/orders?n=2"}, connection="erp")
    for given in ({"url": "/orders?tenant=2"}, {"query": {"tenant": 2}}):
        assert "already has the query parameter" in str(await failure(HTTP, given, connection="erp"))
    assert [each.path for each in erp.seen] == ["/api/orders?tenant=1&n=2"]


@pytest.mark.parametrize(
    "url",
    [
        *(
            "{url}/api/orders",
            "//{host}/api",
            "\\\\{host}",
            " HTTP:{host}",
            "..",
            "/a/../../x",
            "a\\..\\..\\x",
        ),
        *("/%2e%2e/x", "/.%2E%2fx", "/%252e%252e/x", "/..;/x", "/..%00/x", "/\uff0e\uff0e/x", "/.\t./x"),
        "/%2525252525252e%2525252525252e/x",
    ],
)
async def test_a_url_that_could_leave_the_address_is_refused(failure, erp, url):
    url = url.format(url=erp.url, host=erp.url.removeprefix("http://"))
    assert (await failure(HTTP, {"url": url}, connection="erp")).retryable is False
    assert erp.seen == []


async def test_an_encoded_segment_cannot_lead_upwards(failure, erp):
    assert "outside the connection" in str(await failure(HTTP, {"path": ["%2e%2e", "x"]}, connection="erp"))
    assert erp.seen == []


def test_no_random_path_resolves_outside_the_address(erp):
    pieces = ["/", "\\", ".", "..", "%2e", "%2f", "%5c", "%25", "2e", "@", ":", "?", "#", ";", "a", " ", "//"]
    chance, base, joined = random.Random(7), base_address("erp"), 0
    for _ in range(3000):
        try:
            url = base.join("".join(chance.choices(pieces, k=chance.randint(1, 7))))
        except ToolError:
            continue
        joined += 1
        path = posixpath.normpath(unquote(url.path).replace("\\", "/"))
        assert (url.netloc, f"{path}/"[:5]) == (base.url.netloc, "/api/"), url
    assert joined > 1000


@pytest.mark.parametrize("location", ["{other}/api", "/api-admin", "/api/../admin", "/api/%2e%2e/admin"])
async def test_a_redirect_cannot_leave_the_address(failure, erp, serve, settings, location):
    settings.TOOLSNODE_HTTP_ALLOW, other = ["127.0.0.1"], serve()
    erp.answer = lambda seen: (307, {"Location": location.format(other=other.url)}, {})
    error = await failure(HTTP, connection="erp", method="POST")
    assert (error.kind, len(erp.seen), other.seen) == ("address_refused", 1, [])


async def test_a_redirect_below_the_address_is_followed(call, erp):
    erp.answer = lambda seen: (307, {"Location": "new"}, {}) if "old" in seen.path else (200, {}, {})
    assert (await call(HTTP, connection="erp", url="/old"))["url"] == f"{erp.url}/api/new"


async def test_the_credential_goes_to_no_other_host(failure, erp, serve, settings, monkeypatch):
    settings.TOOLSNODE_HTTP_ALLOW, other = ["127.0.0.1"], serve()
    monkeypatch.setenv("TOOLSNODE_HOSTS_FOR_ERP", other.url)
    for tool, config in [(HTTP, {"url": other.url}), (LLM, {"base_url": other.url})]:
        error = await failure(tool, {"prompt": "Hi"}, credential="erp", **config)
        assert "only to the host in TOOLSNODE_CONNECTION_ERP" in str(error)
    assert "TOOLSNODE_HOSTS_FOR_ERP" in str(await failure(HTTP, connection="erp"))
    assert other.seen == erp.seen == []


async def test_a_connection_opens_its_host_to_no_other_node(failure, erp):
    assert (await failure(HTTP, url=f"{erp.url}/api")).kind == "address_refused"


async def test_a_model_is_asked_at_the_connection_without_the_default_key(call, erp, settings, monkeypatch):
    erp.answer, settings.TOOLSNODE_LLM_CREDENTIAL = lambda seen: (200, {}, COMPLETION), "usual"
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_USUAL", "k9-usual-token-1")
    await call(LLM, {"prompt": "Hi"}, connection="erp")
    monkeypatch.delenv("TOOLSNODE_CREDENTIAL_ERP")
    await call(LLM, {"prompt": "Hi"}, connection="erp")
    assert [(each.path, each.headers["Authorization"]) for each in erp.seen] == [
        ("/api/chat/completions", f"Bearer {KEY}"),
        ("/api/chat/completions", None),
    ]


@pytest.mark.parametrize(
    ("tool", "config", "fault"),
    [
        (HTTP, {"url": "http://127.0.0.1/orders"}, "is a path such as"),
        (HTTP, {"url": "/../admin"}, "may not lead upwards"),
        (HTTP, {"credential": "crm"}, "not both"),
        (LLM, {"base_url": "http://127.0.0.1/v1"}, "not both"),
    ],
)
def test_publishing_refuses_what_contradicts_a_connection(tool, config, fault):
    assert fault in " ".join(tool.check_config({"connection": "erp"} | config))


@pytest.mark.parametrize("tool", [HTTP, LLM, Agent(), Extract()], ids=lambda tool: tool.name)
def test_each_tool_needs_the_connection_and_has_a_version_for_each_address(tool, monkeypatch):
    config, versions = {"connection": "erp"}, set()
    assert "connection" in tool.config_schema["properties"]
    for address in ("http://127.0.0.1/a", "http://127.0.0.1/b"):
        monkeypatch.setenv("TOOLSNODE_CONNECTION_ERP", address)
        tool.check_available(config)
        versions.add(tool.version_for(config))
    assert len(versions) == 2
    for address in ("", "erp", "http://me:hunter2@127.0.0.1"):
        monkeypatch.setenv("TOOLSNODE_CONNECTION_ERP", address)
        with pytest.raises(ToolError, match="TOOLSNODE_CONNECTION_ERP") as caught:
            tool.check_available(config)
        assert "hunter2" not in str(caught.value)


def test_a_run_waits_for_a_worker_with_the_connection_and_caches_by_address(flows, serve, monkeypatch):
    from engine.runner import execute_batch

    server = serve(lambda seen: (200, {}, {"path": seen.path}))
    node = {"tool": "http", "config": {"connection": "erp", "url": "/x"}, "input": {}, "cache": {"ttl": 60}}
    flow = flows.api.publish({"name": "flow", "nodes": {"get": node}})
    first = flows.api.start(flow)
    execute_batch()
    assert flows.api.run(first)["steps"]["get"]["status"] == "pending"
    for base in ("staging", "live", "staging"):
        monkeypatch.setenv("TOOLSNODE_CONNECTION_ERP", f"{server.url}/{base}")
        flows.settle(first)
        assert flows.settle(flows.api.start(flow))["output"]["get"]["body"] == {"path": f"/{base}/x"}
    assert [each.path for each in server.seen] == ["/staging/x", "/live/x"]
