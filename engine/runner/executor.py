"""Calls tools on one event loop, and keeps going when a tool blocks it or will not stop."""

import inspect
import logging
import time
from collections import defaultdict
from dataclasses import dataclass

from django.conf import settings

from engine.core.definition.plan import ToolUse
from engine.core.scheduling.outcomes import Failed, Interrupted, NotBegun, Outcome
from engine.core.states import Effect
from engine.middleware.host_cap import calls_a_host
from engine.middleware.stack import may_wait
from engine.runner.tool_loop import Deliver, Execution, ToolLoop
from engine.runtime.threads import most_threads, tool_threads
from engine.throttling.hosts import most_calls, open_calls

WATCH_SECONDS = 0.1
_BLOCKED_AFTER_CHECKS = 3
_BUILT_IN_BLOCKED_AFTER_CHECKS = 30
"""A built-in tool only seems to block: at its first call, or on a busy machine. So it is never marked.

Nor is its loop soon replaced, because a new loop counts its threads and open calls from zero.
"""
_TIMEOUT_GRACE_SECONDS = 1.0
_BLOCKED_WAIT_SECONDS = 30.0
_MOST_EXTRA_LOOPS = 64
_MOST_QUEUED = 500
_CALLS_TO_CLEAR = 50
"""After this many calls in a row that block nothing, a tool shares the main loop again.

The mark must wear off, because on a busy machine a sound tool can seem to block.
"""
_log = logging.getLogger("toolsnode.runner")


@dataclass(slots=True)
class _RunningTask:
    """The task that a loop was running at consecutive checks.

    If it stays the same, it is blocking the loop.
    """

    task: object
    since: float
    checks: int = 1


class Executor:
    """Starts, cancels and watches tool calls. It is not thread-safe.

    It is kept from one batch to the next, so that tools can keep their connections open.
    """

    def __init__(self) -> None:
        self._main = ToolLoop()
        self._others: list[ToolLoop] = []
        self._blocking_tools: dict[str, int] = {}
        """The tools that have blocked a loop, each with how many more calls get a loop of their own."""
        self._own_loops: dict[ToolLoop, str] = {}
        """The tool of each loop that was made for one call, and has not been seen blocked."""
        self._running_tasks: dict[ToolLoop, _RunningTask] = {}
        self._next_timeout_check = 0.0

    def start(self, executions: list[Execution], deliver: Deliver) -> None:
        shared = []
        for execution in executions:
            if (
                self._blocking_tools
                and execution.call.use.tool.name in self._blocking_tools
                and len(self._others) < _MOST_EXTRA_LOOPS
            ):
                self._others.append(ToolLoop())
                self._own_loops[self._others[-1]] = execution.call.use.tool.name
                self._others[-1].start([execution], deliver)
            else:
                shared.append(execution)
        if shared:
            self._main.start(shared, deliver)

    def cancel(self, execution: Execution) -> None:
        if execution.tool_loop:
            execution.tool_loop.drop(execution)

    def close(self) -> None:
        """Closes the main loop, after giving its last tasks, such as saving metrics, a moment to finish."""
        self._main.close(wait=2)

    def saturated(self) -> bool:
        """Whether calls are queueing for the loop or for a thread."""
        threads = tool_threads.of(self._main.loop)
        return len(self._main.unstarted) > _MOST_QUEUED or bool(threads and threads.is_full)

    def begins_at_once(self, use: ToolUse, ahead: int) -> bool:
        """Whether this call would begin without waiting, if started now after `ahead` other calls."""
        if may_wait(use):
            return False
        if calls_a_host(use.tool):
            calls = open_calls.of(self._main.loop)
            before = (calls.total.in_use if calls else 0) + len(self._main.unstarted) + ahead
            if before >= min(settings.TOOLSNODE_HOST_CALLS, calls.total.size if calls else most_calls()):
                return False
        return inspect.iscoroutinefunction(use.tool.execute) or len(self._main) + ahead < most_threads()

    def watch(self) -> None:
        """Handles blocked loops and overdue calls.

        Call it every `WATCH_SECONDS` while calls are under way.
        """
        now = time.monotonic()
        check_timeouts = now >= self._next_timeout_check
        if check_timeouts:
            self._next_timeout_check = now + _TIMEOUT_GRACE_SECONDS / 2
        for tool_loop in [self._main, *self._others]:
            if blocked := self._blocked(tool_loop, now):
                self._handle_blocked(tool_loop, blocked, now)
            elif check_timeouts:
                for execution in list(tool_loop.started):
                    if _overdue(execution, now):  # It has ignored its cancellation.
                        _end(tool_loop, execution, _timed_out(execution))
            if tool_loop is not self._main and not tool_loop:
                self._others.remove(tool_loop)
                self._running_tasks.pop(tool_loop, None)
                tool_loop.close()
                self._count_sound_call(self._own_loops.pop(tool_loop, ""))

    def _count_sound_call(self, tool: str) -> None:
        if tool in self._blocking_tools:
            self._blocking_tools[tool] -= 1
            if not self._blocking_tools[tool]:
                del self._blocking_tools[tool]

    def _blocked(self, tool_loop: ToolLoop, now: float) -> _RunningTask | None:
        # Checks are counted rather than seconds, so that no tool is blamed after the whole process was
        # frozen.
        task, seen = tool_loop.running_task(), self._running_tasks.get(tool_loop)
        if task is None or seen is None or seen.task is not task:
            self._running_tasks[tool_loop] = _RunningTask(task, now)
            return None
        seen.checks += 1
        if seen.checks < _BLOCKED_AFTER_CHECKS:
            return None
        blocking = _execution_of(tool_loop, task)
        if blocking and _is_built_in(blocking.call.use) and seen.checks < _BUILT_IN_BLOCKED_AFTER_CHECKS:
            return None
        return seen

    def _handle_blocked(self, tool_loop: ToolLoop, blocked: _RunningTask, now: float) -> None:
        """Moves unstarted calls off a blocked loop, and ends the started ones that have waited too long."""
        blocking = _execution_of(tool_loop, blocked.task)
        if tool_loop is self._main and (tool_loop.unstarted or blocking):
            use = blocking.call.use if blocking else None
            if use and not _is_built_in(use) and (name := use.tool.name) not in self._blocking_tools:
                _log.warning(
                    "The tool '%s' blocks the event loop. Make it a plain `def`, or await its I/O.", name
                )
                self._blocking_tools[name] = _CALLS_TO_CLEAR
            self._others.append(tool_loop)
            self._main = ToolLoop()
        elif tool := self._own_loops.pop(tool_loop, None):
            self._blocking_tools[tool] = _CALLS_TO_CLEAR
        tool_loop.flush()
        moved: dict[Deliver, list[Execution]] = defaultdict(list)
        for execution in list(tool_loop.unstarted):
            if deliver := tool_loop.unstarted.pop(execution, None):
                moved[deliver].append(execution)
        for deliver, executions in moved.items():
            self.start(executions, deliver)
        for execution in list(tool_loop.started):
            if execution is not blocking and execution.permit and execution.permit.expired:
                _end_unless_begun(tool_loop, execution)
        if blocking and _overdue(blocking, now):
            _end(tool_loop, blocking, _timed_out(blocking))
            tool_loop.interrupt()
            blocked.since = now - _BLOCKED_WAIT_SECONDS + _TIMEOUT_GRACE_SECONDS
        elif now - blocked.since > _BLOCKED_WAIT_SECONDS:
            for execution in list(tool_loop.started):
                may_finish = execution.call.use.effect is Effect.ONCE and not _overdue(execution, now)
                if (
                    execution is not blocking
                    and not _end_unless_begun(tool_loop, execution)
                    and not may_finish
                ):
                    _end(tool_loop, execution, Interrupted())


def _execution_of(tool_loop: ToolLoop, task: object) -> Execution | None:
    return next((each for each in list(tool_loop.started) if each.task is task), None)


def _is_built_in(use: ToolUse) -> bool:
    """Whether a call runs none of the installation's own code, as a tool or as a layer."""
    has_layers = bool(use.layers) or any(settings.TOOLSNODE_MIDDLEWARE)
    return type(use.tool).__module__.startswith("engine.tools.") and not has_layers


def _overdue(execution: Execution, now: float) -> bool:
    context = execution.context
    deadline = context and context.deadline
    return bool(deadline and now > deadline + _TIMEOUT_GRACE_SECONDS)


def _timed_out(execution: Execution) -> Failed:
    message = (
        f"The call did not end within its timeout of {execution.call.use.timeout:g} s, and was abandoned."
    )
    return Failed("timeout", message, retryable=None, in_doubt=True)


def _end_unless_begun(tool_loop: ToolLoop, execution: Execution) -> bool:
    withdrawn = bool(execution.permit and execution.permit.withdraw())
    if withdrawn:
        _end(tool_loop, execution, NotBegun())
    return withdrawn


def _end(tool_loop: ToolLoop, execution: Execution, outcome: Outcome) -> None:
    if deliver := tool_loop.drop(execution):
        deliver([(execution, outcome)])
