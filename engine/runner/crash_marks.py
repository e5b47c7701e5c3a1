"""Clears the count of a run's lost leases, once its calls have shown that they were not the cause.

The calls that were under way when a worker died are the first that the next worker makes. If all of those
come to an end and no process dies, the run need not be isolated any more.
"""

from dataclasses import dataclass

from engine.core.scheduling.outcomes import Failed, Paused, Succeeded
from engine.runner.leased_run import LeasedRun
from engine.runner.tool_loop import Execution, Results
from engine.transitions.lease_upkeep import clear_crashes


@dataclass(slots=True)
class _Trial:
    leased: LeasedRun
    calls: set[Execution]
    """The calls that have yet to end."""
    proves_nothing: bool = False
    """One of the calls was put off or interrupted. The run's next calls are then tried instead."""
    crashed: bool = False


class CrashMarks:
    def __init__(self, token: int) -> None:
        self._token = token
        self._trials: dict[str, _Trial] = {}
        self._passed: list[LeasedRun] = []

    def note_launch(self, leased: LeasedRun) -> None:
        """Call it for a run with lost leases, when its `calls` have just been started."""
        if leased.calls and leased.record.id not in self._trials:
            self._trials[leased.record.id] = _Trial(leased, set(leased.executions.values()))

    def note_results(self, results: Results) -> None:
        for execution, outcome in results if self._trials else ():
            trial = self._trials.get(execution.call.run_id)
            if trial is None or execution not in trial.calls:
                continue
            trial.calls.remove(execution)
            trial.crashed |= isinstance(outcome, Failed) and outcome.kind == "crashed"
            trial.proves_nothing |= not isinstance(outcome, Succeeded | Paused | Failed)
            if not (trial.calls or trial.crashed):
                del self._trials[execution.call.run_id]
                if not trial.proves_nothing:
                    self._passed.append(trial.leased)

    def clear_passed(self) -> None:
        if self._passed:
            clear_crashes([each.record.id for each in self._passed], self._token)
            for leased in self._passed:
                leased.record.crashes = 0
            self._passed = []

    def forget(self, run_id: str) -> None:
        self._trials.pop(run_id, None)
