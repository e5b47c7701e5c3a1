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
