"""Keeps a batch from beginning the calls of paused flows, in the runs that it has leased.

A run whose ready calls are all held is released as if this worker lacked their tools, and no worker leases it
for them until the flow is resumed. See `engine.transitions.pausing_flows` for the timing.
"""

from collections.abc import Callable, Mapping

from engine.core.definition.plan import ToolUse
from engine.flows.paused import held_flows, is_held
from engine.runner.intake import Intake
from engine.runner.leased_run import LeasedRun
from engine.runtime import clock
from engine.runtime.permits import PERMIT_SECONDS
from engine.transitions.pausing_flows import PAUSE_SECONDS


class PauseGuard:
    def __init__(self, intake: Intake, may_call: Callable[[ToolUse], bool]) -> None:
        self._intake, self._may_call = intake, may_call
        self._paused: frozenset[str] = frozenset()

    def refresh(self, runs: Mapping[str, LeasedRun]) -> list[str]:
        """Returns the ids of the runs that use a flow that has been paused or resumed since the last call.

        It makes a query only if the batch has been too busy to search for due runs.
        """
        intake = self._intake
        if clock.now() + PERMIT_SECONDS > intake.flows_read_at + PAUSE_SECONDS:
            intake.read_flows()
        changed, self._paused = self._paused ^ intake.paused, intake.paused
        if not changed:
            return []
        return [run_id for run_id, leased in runs.items() if held_flows(leased.scheduler.tree.plan, changed)]

    def permit_end(self, confirmed_at: float) -> float:
        """Until when a call may begin, if the database confirmed its run at that time."""
        return min(confirmed_at + PERMIT_SECONDS, self._intake.flows_read_at + PAUSE_SECONDS)

    def hold_calls(self, leased: LeasedRun, now: float) -> Callable[[ToolUse], bool]:
        """Takes back the run's held calls that have not begun. Returns the test of which it may make."""
        paused, plan = self._paused, leased.scheduler.tree.plan
        if not (paused and held_flows(plan, paused)):
            return self._may_call
        for execution in list(leased.executions.values()):
            if is_held(execution.call.use, plan, paused):
                leased.withdraw(execution, now)
        return lambda use: not is_held(use, plan, paused) and self._may_call(use)
