"""Which host each built-in tool says that it calls, and the places that an `llm` step's samples take."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from engine.throttling import hosts
from engine.throttling.hosts import OpenCalls, parallel_requests
from engine.tools.catalog import registry


@pytest.mark.parametrize(
    ("tool", "given", "config", "host"),
    [
        ("http", {"url": "https://Shop.example/a"}, {}, "shop.example"),
        ("http", {"url": "https://shop.example"}, {"url": "http://bank.example:81/b"}, "bank.example:81"),
        ("http", {"url": "http://["}, {}, None),
        ("llm", {}, {}, "models.example"),
        ("llm", {}, {"base_url": "https://own.example/v1"}, "own.example"),
        ("mcp", {}, {"server": "far", "tool": "x"}, "mcp.example"),
        ("mcp", {}, {"server": "near", "tool": "x"}, "mcp near"),
        ("sql", {}, {"connection": "shop"}, "db.example:5432"),
        ("command", {}, {"program": "convert"}, "command convert"),
    ],
)
def test_a_tool_names_its_host(settings, monkeypatch, tool, given, config, host):
    settings.TOOLSNODE_LLM_URL = "https://models.example/v1"
    settings.TOOLSNODE_MCP_SERVERS = {"far": {"url": "https://mcp.example/x"}, "near": {"command": "cat"}}
    monkeypatch.setattr("engine.tools.sql.credential", lambda _: "postgres://me:secret@db.example:5432/shop")
    assert registry().tools[tool].host_for(given, config) == host


async def test_by_default_200_calls_to_one_host_do_not_wait_and_leave_room_for_others(monkeypatch):
    monkeypatch.setattr(hosts.resource, "getrlimit", lambda _: (1024, 1024))
    calls = OpenCalls()
    async with asyncio.timeout(0), AsyncExitStack() as stack:  # It expires as soon as anything waits.
        for host in ["models.example"] * 200 + ["shop.example"] * 50:
            await stack.enter_async_context(calls.place(host, "flow"))
        assert calls.total.in_use == 250


async def test_a_call_makes_requests_side_by_side_only_in_places_that_are_free(settings):
    settings.TOOLSNODE_HOST_CALLS = 3
    calls = OpenCalls()
    async with calls.place("models.example", "flow"):
        with parallel_requests(5) as first, parallel_requests(5) as second:
            assert (first, second, calls.total.in_use) == (3, 1, 3)
    assert calls.total.in_use == 0
    with parallel_requests(5) as outside_a_run:
        assert outside_a_run == 5
