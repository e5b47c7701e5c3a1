import asyncio
import subprocess
import sys
import threading
import time

import pytest

from engine import HumanInterventionRequired, Middleware, OutcomeUnknown, ToolError, ToolsNodeError, tool
from engine.runner.startup_checks import check_middleware
from tests.engine.middleware.onions import Recorder, onion

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}}


class Trail(Middleware):
    async def __call__(self, node, input_data, context, next_fn):
        mark = self.options.get("mark", "site")
        trail = context.shared_data.setdefault("trail", [])
        trail.append((mark, input_data.get("n")))
        try:
            return await next_fn(node, input_data, context)
        finally:
            trail.append(mark)


def answering(output):
    async def layer(node, input_data, context, next_fn):
        return output

    return layer


async def test_layers_run_in_order_after_validation_and_around_the_cache(settings):
    settings.TOOLSNODE_MIDDLEWARE = ["tests.engine.middleware.test_stack.Trail"]
    recorder = Recorder(input_schema=COUNT)
    call = onion(recorder, layers=(Trail(mark="flow"), Trail(mark="node")), cache_ttl=60)
    for _ in range(2):
        assert await call({"n": "3"}) == {"n": 3}
        trail = call.context.shared_data["trail"]
        assert trail == [("site", 3), ("flow", 3), ("node", 3), "node", "flow", "site"]
    assert len(recorder.inputs) == 1


async def test_a_layer_may_answer_early_and_its_answer_is_validated():
    recorder = Recorder(output_schema=COUNT)
    assert await onion(recorder, layers=(answering({"n": 1}),))() == {"n": 1}
    with pytest.raises(ToolError, match=r"output\.n"):
        await onion(recorder, layers=(answering({"n": "1"}),))()
    assert recorder.inputs == []


async def test_a_failure_unwinds_through_every_layer():
    call = onion(Recorder(KeyError("x")), layers=(Trail(mark="a"), Trail(mark="b")))
    with pytest.raises(KeyError):
        await call()
    assert call.context.shared_data["trail"][2:] == ["b", "a"]


def test_bad_settings_are_named_at_start_up(settings):
    settings.TOOLSNODE_TOOL_CONCURRENCY = {"ecko": 1}
    assert "Did you mean 'echo'?" in check_middleware()[0].msg
    settings.TOOLSNODE_MIDDLEWARE = ["no.such.Layer"]
    assert "'no.such.Layer' cannot be loaded" in check_middleware()[0].msg
    with pytest.raises(ToolsNodeError, match="TOOLSNODE_MIDDLEWARE"):
        onion(Recorder())


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ({"n": float("nan")}, "output.n: NaN is not a JSON number."),
        ({"n": {1}}, "output.n: JSON cannot hold a Python set."),
        ({"n": "3"}, 'output.n: "3" is not of type "integer"'),
        ([1], "output: It must be an object, not a list."),
    ],
)
async def test_a_bad_output_is_named_by_its_path_and_not_retried(output, message):
    with pytest.raises(ToolError) as caught:
        await onion(Recorder(output, output_schema=COUNT))()
    assert (str(caught.value), caught.value.kind, caught.value.retryable) == (message, "validation", False)


async def test_a_bad_input_never_reaches_the_tool():
    recorder = Recorder(input_schema=COUNT)
    with pytest.raises(ToolError, match=r"input\.n"):
        await onion(recorder)({"n": "3.5"})
    assert recorder.inputs == []


async def test_a_timeout_is_an_unknown_outcome_but_a_tools_own_is_not():
    @tool(effect="none")
    async def slow(context):
        assert context.deadline > time.monotonic() - 1
        await asyncio.Event().wait()

    with pytest.raises(OutcomeUnknown, match=r"timed out after 0\.01 s") as caught:
        await onion(slow, timeout=0.01)()
    assert caught.value.kind == "timeout"
    with pytest.raises(TimeoutError):
        await onion(Recorder(TimeoutError()))()


@pytest.mark.parametrize("seconds", [0.01, 60])
async def test_a_cancel_is_not_taken_for_a_timeout_even_if_they_coincide(seconds):
    stopping = asyncio.Event()

    @tool(effect="none")
    async def slow_to_stop():
        try:
            await asyncio.sleep(0.05)
        finally:
            stopping.set()
            await asyncio.Event().wait()

    call = asyncio.create_task(onion(slow_to_stop, timeout=seconds)())
    await stopping.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


async def test_a_timeout_leaves_no_cancel_behind():
    @tool(effect="none")
    async def stubborn():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return {"late": True}

    assert await onion(stubborn, timeout=0.01)() == {"late": True}
    await onion(Recorder(), timeout=0.01)()
    await asyncio.sleep(0.03)
    assert not asyncio.current_task().cancelling()


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (SystemExit(3), ToolError),
        (KeyboardInterrupt(), ToolError),
        (StopIteration(), RuntimeError),
        (HumanInterventionRequired("Well?"), HumanInterventionRequired),
    ],
)
async def test_what_a_thread_raises_comes_out(raised, seen):
    @tool(effect="none")
    def raising():
        raise raised

    with pytest.raises(seen):
        await onion(raising)()


async def test_a_sync_tool_may_return_an_awaitable():
    assert await onion(Recorder(execute=lambda data, context: asyncio.sleep(0, data)))({"n": 1}) == {"n": 1}


async def test_waiting_for_a_thread_does_not_count_against_the_timeout(settings):
    settings.TOOLSNODE_WORKER_THREADS = 1
    release = threading.Event()
    blocking = onion(Recorder(execute=lambda data, context: {"released": release.wait()}))
    first = asyncio.create_task(blocking())
    second = asyncio.create_task(onion(Recorder(execute=lambda data, context: data), timeout=0.5)({"n": 2}))
    await asyncio.sleep(0.6)
    assert not second.done()
    release.set()
    assert (await first, await second) == ({"released": True}, {"n": 2})


def test_calling_a_tool_needs_no_settings_and_a_hung_tool_does_not_keep_the_process_alive():
    script = """
import asyncio, threading
from engine import ExecutionContext, tool
from engine.core.definition.onion import compose
from engine.middleware.call import ToolCaller
from engine.middleware.logging import log_attempt
from engine.middleware.timeout import Timeout
hung = tool(lambda: threading.Event().wait())
asyncio.run(compose([log_attempt, Timeout(0.05)], ToolCaller(hung))(hung, {}, ExecutionContext()))
"""
    result = subprocess.run(
        [sys.executable, "-c", script], env={}, capture_output=True, text=True, timeout=60
    )
    assert "timed out after 0.05 s" in result.stderr
