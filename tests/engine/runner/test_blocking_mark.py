"""A tool that has blocked the event loop is called on loops of its own, until it has stopped doing so."""

import threading

from engine import tool
from engine.runner import executor
from engine.tools.echo import Echo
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


def test_a_built_in_tool_that_holds_up_the_loop_is_neither_marked_nor_blamed(runner, monkeypatch, caplog):
    monkeypatch.setattr(executor, "_BUILT_IN_BLOCKED_AFTER_CHECKS", 5)
    unblock, threads = threading.Event(), []

    async def slow_at_first(self, input_data, context):
        threads.append(threading.current_thread())
        unblock.wait(60)
        return {}

    monkeypatch.setattr(Echo, "execute", slow_at_first)
    runner.start("flow", {"work": {"tool": "echo"}})
    until(lambda: runner.context.executor._others, "the loop to be replaced")
    unblock.set()
    for _ in range(2):
        runner.api.wait(runner.start("flow", {"work": {"tool": "echo"}}), "succeeded")
    assert threads[1] is threads[2]
    assert "blocks the event loop" not in caplog.text
