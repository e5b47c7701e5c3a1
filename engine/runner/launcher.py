"""Starts and cancels a batch's calls, in its own process or in isolation."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator

from engine.core.states import Effect
from engine.runner.crash_marks import CrashMarks
from engine.runner.executor import Executor
from engine.runner.isolation import Isolation
from engine.runner.leased_run import LeasedRun
from engine.runner.tool_loop import Execution, Results
from engine.runtime import clock
from engine.runtime.permits import StartPermit

_SUSPECT_AFTER_CRASHES = 2


class Launcher:
    def __init__(
        self,
        executor: Executor,
        marks: CrashMarks,
        stopping: threading.Event,
        tell_batch: Callable[[Results | StartPermit], None],
    ) -> None:
        self._executor, self._marks, self._stopping, self._tell_batch = executor, marks, stopping, tell_batch
        self._isolation = Isolation(tell_batch)
        self._launched: deque[tuple[float, list[Execution]]] = deque()

    def launch(self, runs: list[LeasedRun], permitted_until: float) -> None:
        """Starts these runs' scheduled calls, and grants the permits that their waiting calls asked for."""
        executions, ask, stopping = [], self._tell_batch, self._stopping
        for leased in runs:
            self.cancel(leased.pop_unwanted())
            suspect = leased.record.crashes >= _SUSPECT_AFTER_CRASHES
            for call in leased.calls:
                execution = leased.executions[call.step] = Execution(call)
                # A `once` call is not repeated after a crash, so it cannot take down a second worker.
                if suspect and call.use.effect is not Effect.ONCE:
                    self._isolation.start(execution, leased.record)
                    self._launched.append((call.started_at, [execution]))
                    continue
                valid_until = None
                if call.use.effect is Effect.NONE:
                    valid_until = math.inf
                elif call in leased.permitted:
                    valid_until = permitted_until
                execution.permit = StartPermit(call, valid_until, ask, stopping)
                executions.append(execution)
            if leased.record.crashes:
                self._marks.note_launch(leased)
            for permit in leased.permit_requests:
                permit.grant(permitted_until)
            leased.calls, leased.permit_requests = [], []
        if executions:
            self._executor.start(executions, self._tell_batch)
            self._launched.append((clock.now(), executions))

    def cancel(self, executions: list[Execution]) -> None:
        for execution in executions:
            execution.withdraw()
            self._executor.cancel(execution)
            self._isolation.cancel(execution)

    def pop_launched_by(self, moment: float) -> Iterator[Execution]:
        """Each call that was started by then, once, whether or not it has ended."""
        while self._launched and self._launched[0][0] <= moment:
            yield from self._launched.popleft()[1]
