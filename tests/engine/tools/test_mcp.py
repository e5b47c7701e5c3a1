import json
import sys
from pathlib import Path

import pytest

from engine import OutcomeUnknown
from engine.tools.mcp import Mcp
from tests.support.processes import Process, free_port

MCP = Mcp()
SCRIPT = str(Path(__file__).with_name("mcp_server.py"))


@pytest.fixture(autouse=True)
def servers(settings, monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_KEY", "the-token")
    local = {"command": sys.executable, "args": [SCRIPT], "credentials": {"TOKEN": "key"}}
    settings.TOOLSNODE_MCP_SERVERS = {"local": local}
    return settings.TOOLSNODE_MCP_SERVERS


async def test_a_program_gets_only_the_credentials_named_for_it(call):
    seen = (await call(MCP, server="local", tool="environment"))["data"]
    assert seen["TOKEN"] == "the-token"
    assert not [name for name in seen if name.startswith("TOOLSNODE")]


async def test_a_crash_during_the_call_is_an_unknown_outcome(failure, capfd):
    error = await failure(MCP, server="local", tool="crash")
    assert isinstance(error, OutcomeUnknown)
    assert "dying with [redacted]" in str(error)
    assert "the-token" not in capfd.readouterr().err


async def test_a_server_over_http(call, failure, servers, tmp_path):
    port = free_port()
    servers["web"] = {"url": f"http://127.0.0.1:{port}/mcp", "credential": "key"}
    process = Process([sys.executable, SCRIPT, port], tmp_path / "mcp.log")
    try:
        process.wait_until(lambda: "Uvicorn running" in process.output)
        output = await call(MCP, {"a": 1, "b": 2}, server="web", tool="add")
        assert output == {"text": "3", "data": {"result": 3}, "attachments": []}
        assert (await call(MCP, server="web", tool="authorization"))["text"] == "Bearer the-token"
        error = await failure(MCP, {"a": "x"}, server="web", tool="add")
        assert (error.kind, bool(error.retryable)) == ("mcp", False)
    finally:
        process.kill()


async def test_a_token_does_not_follow_a_redirect_to_another_origin(failure, servers, serve):
    other = serve()
    home = serve((307, {"Location": other.url}, b""))
    servers["web"] = {"url": home.url, "credential": "key"}
    await failure(MCP, server="web", tool="add")
    assert (home.seen[0].headers["Authorization"], other.seen) == ("Bearer the-token", [])


async def test_a_server_that_is_down_is_retryable(failure, servers, dead_port):
    servers.update(web={"url": f"http://127.0.0.1:{dead_port}/mcp"}, gone={"command": "/no/such"})
    for name in ("web", "gone"):
        assert (await failure(MCP, server=name, tool="add")).retryable is True


def test_only_what_the_operator_listed_can_be_published(servers):
    servers.update(narrow={"command": "x", "tools": ["add"]}, typo={"comand": "x"}, empty={})
    for name, words in [
        ("locl", "Did you mean"),
        ("narrow", "not listed"),
        ("typo", "typo.comand"),
        ("empty", "either"),
    ]:
        assert words in MCP.check_config({"server": name, "tool": "crash"})[0]


@pytest.fixture
def web(servers, serve):
    """A server of the handshake's protocol, which gives `reply` to the named method."""

    def web(method, reply):
        def answer(seen):
            asked = json.loads(seen.body or "{}")
            head = {"jsonrpc": "2.0", "id": asked.get("id")}
            if method in (asked.get("method"), "all"):
                return reply(head) if callable(reply) else reply
            if asked.get("method") == "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
                return 200, {}, head | {"result": about | {"protocolVersion": "2025-06-18"}}
            return 400 if "id" in asked else 202, {}, b""

        servers["web"] = {"url": serve(answer).url}

    return web


@pytest.mark.parametrize(
    ("method", "status", "retryable", "in_doubt"),
    [
        ("all", 401, False, False),
        ("all", 429, True, False),
        ("all", 502, True, False),
        ("tools/call", 401, False, False),
        ("tools/call", 429, True, False),
        ("tools/call", 502, None, True),
    ],
)
async def test_a_status_means_what_it_does_to_http(failure, web, method, status, retryable, in_doubt):
    web(method, (status, {"Retry-After": "7"}, b"Not now"))
    error = await failure(MCP, server="web", tool="add")
    assert (error.retryable, isinstance(error, OutcomeUnknown)) == (retryable, in_doubt)
    assert f"answered {status}" in str(error)
    assert error.retry_after == (None if status == 401 else 7)


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
async def test_a_result_has_the_size_limit_of_http(call, failure, web, settings, kind):
    def reply(head):
        text = json.dumps(head | {"result": {"content": [{"type": "text", "text": "x" * 1_200_000}]}})
        return 200, {"Content-Type": kind}, (text if "json" in kind else f"data: {text}\n\n").encode()

    web("tools/call", reply)
    assert len((await call(MCP, server="web", tool="add"))["text"]) == 1_200_000
    settings.TOOLSNODE_HTTP_MAX_BYTES = 1_199_000
    error = await failure(MCP, server="web", tool="add", effect="none")
    assert (error.kind, error.retryable) == ("too_large", False)
    assert isinstance(await failure(MCP, server="web", tool="add"), OutcomeUnknown)


async def test_images_and_resources_become_attachments_only_if_the_config_asks(call, files):
    blocks = (await call(MCP, server="local", tool="draw"))["attachments"]
    assert [each["type"] for each in blocks] == ["image", "resource", "resource_link"]

    output = await call(MCP, server="local", tool="draw", attach_output=True)
    image, sheet = output["attachments"]
    assert (image["name"], image["type"], sheet["name"]) == ("image-1.png", "image/png", "q1 sheet.bin")
    assert await files.read(sheet) == b"\0\1\2"
    assert (output["text"], output["links"]) == ("Here it is.", blocks[2:])
