"""A tool that has blocked the event loop is called on loops of its own, until it has stopped doing so."""

import threading

from engine import tool
from engine.runner import executor
from tests.support.waiting import until


def test_the_mark_wears_off_once_the_tool_has_stopped_blocking(runner, monkeypatch, caplog):
    monkeypatch.setattr(executor, "_CALLS_TO_CLEAR", 2)
    unblock, threads = threading.Event(), []

    @tool(effect="none")
    async def sometimes():
        threads.append(threading.current_thread())
        unblock.wait(60)
        return {}

    def call():
        assert runner.api.wait(runner.start("flow", {"work": {"tool": "sometimes"}}))["status"] == "succeeded"
        return threads[-1]

    runner.install(sometimes)
    runner.start("flow", {"work": {"tool": "sometimes"}})
    until(lambda: "blocks the event loop" in caplog.text)
    unblock.set()
    assert call() is not call()
    until(lambda: call() is call(), "two calls on one loop")
