"""Calls tools on one event loop, and keeps going when a tool blocks it or will not stop."""

import inspect
import logging
import time
from collections import defaultdict
from dataclasses import dataclass

from engine.core.definition.plan import ToolUse
from engine.core.scheduling.outcomes import Failed, Interrupted, NotBegun, Outcome
from engine.core.states import Effect
from engine.middleware.stack import may_wait
from engine.runner.tool_loop import Deliver, Execution, ToolLoop
from engine.runtime.threads import most_threads, tool_threads

WATCH_SECONDS = 0.1
_BLOCKED_AFTER_LOOKS = 3
_TIMEOUT_GRACE_SECONDS = 1.0
_NEIGHBOURS_WAIT_SECONDS = 30.0
_MOST_LANES = 64
_MOST_QUEUED = 500
_log = logging.getLogger("toolsnode.runner")


@dataclass(slots=True)
class _Sighting:
    """The task that a lane was found running, look after look."""

    task: object
    since: float
    looks: int = 1


class Executor:
    """Lasts as long as its thread's batches, so that tools can keep connections. It is not thread-safe."""

    def __init__(self) -> None:
        self._main = ToolLoop()
        self._others: list[ToolLoop] = []
        self._blockers: set[str] = set()
        """The tools that have blocked a loop. Each of their calls gets one to itself."""
        self._sightings: dict[ToolLoop, _Sighting] = {}
        self._next_timeout_check = 0.0

    def start(self, executions: list[Execution], deliver: Deliver) -> None:
        shared = []
        for execution in executions:
            if (
                self._blockers
                and execution.call.use.tool.name in self._blockers
                and len(self._others) < _MOST_LANES
            ):
                self._others.append(ToolLoop())
                self._others[-1].start([execution], deliver)
            else:
                shared.append(execution)
        if shared:
            self._main.start(shared, deliver)

    def cancel(self, execution: Execution) -> None:
        if execution.lane:
            execution.lane.drop(execution)

    def close(self) -> None:
        """Gives what is left on the loop, such as unsaved metrics, a moment to wind up."""
        self._main.close(wait=2)

    def saturated(self) -> bool:
        """Whether calls are queueing for the loop or for a thread."""
        threads = tool_threads.of(self._main.loop)
        return len(self._main.unstarted) > _MOST_QUEUED or bool(threads and threads.locked())

    def begins_at_once(self, use: ToolUse, ahead: int) -> bool:
        """Whether nothing would hold a call up, were it started now along with so many others."""
        if may_wait(use):
            return False
        return inspect.iscoroutinefunction(use.tool.execute) or len(self._main) + ahead < most_threads()

    def watch(self) -> None:
        """To be called every `WATCH_SECONDS` while calls are under way."""
        now = time.monotonic()
        check_timeouts = now >= self._next_timeout_check
        if check_timeouts:
            self._next_timeout_check = now + _TIMEOUT_GRACE_SECONDS / 2
        for lane in [self._main, *self._others]:
            if blocked := self._blocked(lane, now):
                self._relieve(lane, blocked, now)
            elif check_timeouts:
                for execution in list(lane.started):
                    if _overdue(execution, now):  # It has ignored its cancellation.
                        _end(lane, execution, _timed_out(execution))
            if lane is not self._main and not lane:
                self._others.remove(lane)
                self._sightings.pop(lane, None)
                lane.close()

    def _blocked(self, lane: ToolLoop, now: float) -> _Sighting | None:
        # Looks are counted, not seconds, so that a frozen process does not wake to blame a tool.
        task, sighting = lane.running_task(), self._sightings.get(lane)
        if task is None or sighting is None or sighting.task is not task:
            self._sightings[lane] = _Sighting(task, now)
            return None
        sighting.looks += 1
        return sighting if sighting.looks >= _BLOCKED_AFTER_LOOKS else None

    def _relieve(self, lane: ToolLoop, blocked: _Sighting, now: float) -> None:
        culprit = next((each for each in list(lane.started) if each.task is blocked.task), None)
        if lane is self._main and (lane.unstarted or culprit):
            if culprit and (name := culprit.call.use.tool.name) not in self._blockers:
                _log.warning(
                    "The tool '%s' blocks the event loop. Make it a plain `def`, or await its I/O.", name
                )
                self._blockers.add(name)
            self._others.append(lane)
            self._main = ToolLoop()
        lane.flush()
        moved: dict[Deliver, list[Execution]] = defaultdict(list)
        for execution in list(lane.unstarted):
            if deliver := lane.unstarted.pop(execution, None):
                moved[deliver].append(execution)
        for deliver, executions in moved.items():
            self.start(executions, deliver)
        for execution in list(lane.started):
            if execution is not culprit and execution.permit and execution.permit.expired:
                _end_unless_begun(lane, execution)
        if culprit and _overdue(culprit, now):
            _end(lane, culprit, _timed_out(culprit))
            lane.interrupt()
            blocked.since = now - _NEIGHBOURS_WAIT_SECONDS + _TIMEOUT_GRACE_SECONDS
        elif now - blocked.since > _NEIGHBOURS_WAIT_SECONDS:
            for execution in list(lane.started):
                patient = execution.call.use.effect is Effect.ONCE and not _overdue(execution, now)
                if execution is not culprit and not _end_unless_begun(lane, execution) and not patient:
                    _end(lane, execution, Interrupted())


def _overdue(execution: Execution, now: float) -> bool:
    context = execution.context
    deadline = context and context.deadline
    return bool(deadline and now > deadline + _TIMEOUT_GRACE_SECONDS)


def _timed_out(execution: Execution) -> Failed:
    message = (
        f"The call did not end within its timeout of {execution.call.use.timeout:g} s, and was abandoned."
    )
    return Failed("timeout", message, retryable=None, in_doubt=True)


def _end_unless_begun(lane: ToolLoop, execution: Execution) -> bool:
    withdrawn = bool(execution.permit and execution.permit.withdraw())
    if withdrawn:
        _end(lane, execution, NotBegun())
    return withdrawn


def _end(lane: ToolLoop, execution: Execution, outcome: Outcome) -> None:
    if deliver := lane.drop(execution):
        deliver([(execution, outcome)])
