"""One leased run in a worker's memory."""

import time
from collections.abc import Callable, Iterable

from engine.core.outcomes import Call, NotBegun, Outcome
from engine.core.plan import ToolUse
from engine.core.reruns import cancel_tree
from engine.core.scheduler import Scheduler
from engine.core.states import Effect, RunStatus
from engine.core.values import load
from engine.middleware.permits import StartPermit
from engine.requirements import lack_of_calls
from engine.runner.lanes import Execution
from engine.transitions.commits import Commit
from engine.transitions.records import Row, RunRecord


class Hold:
    """Keeps all that the database does not know yet, so that it can be applied again to a newer state."""

    __slots__ = ("asking", "calls", "executions", "just_read", "marked", "outcomes", "record", "scheduler")

    def __init__(self, record: RunRecord, steps: Iterable[Row]) -> None:
        self.record = record
        self.scheduler = Scheduler(record.tree(steps))
        self.executions: dict[str, Execution] = {}
        self.outcomes: list[tuple[Call, Outcome, float]] = []
        self.calls: list[Call] = []
        """To be made once the changes that led to them are stored."""
        self.marked: set[Call] = set()
        """The calls with a side effect that have been let begin, and are not yet known to have done so."""
        self.asking: list[StartPermit] = []
        """Of the calls that have done their waiting. They are granted once the next commit is stored."""
        self.just_read = True

    def take(self, execution: Execution, outcome: Outcome, now: float) -> bool:
        """Takes an outcome, unless its call has been given up."""
        call = execution.call
        if self.executions.get(call.step) is not execution:
            return False
        del self.executions[call.step]
        self.marked.discard(call)
        self.outcomes.append((call, outcome, now))
        self.scheduler.record(call, outcome, now)
        return True

    def withdraw(self, execution: Execution, now: float) -> bool:
        """Takes a call back if it has not begun, which costs its step no attempt and leaves no doubt."""
        return execution.withdraw() and self.take(execution, NotBegun(), now)

    def advance(
        self,
        now: float,
        *,
        calling: bool,
        begins_at_once: Callable[[ToolUse, int], bool],
        may_call: Callable[[ToolUse], bool],
    ) -> Commit | None:
        """What must be stored before `calls` are made, and before the permits in `asking` are granted.

        A `once` call is stored as begun only when it can begin. For most that is now. One that may have to
        wait asks when it has, so a kill leaves no doubt about it, and the fence refuses it after a cancel.
        """
        scheduler = self.scheduler
        if self.marked or self.asking:
            self._withdraw_needless(now, calling=calling)
        self.calls = scheduler.advance(now, calling=calling, may_call=may_call, marking=False)
        for place, call in enumerate(self.calls):
            if call.use.effect is not Effect.NONE and begins_at_once(call.use, place):
                self._mark(call, now)
        for permit in self.asking:
            self._mark(permit.call, now)
        just_read, self.just_read = self.just_read, False
        if not scheduler.flying:
            if scheduler.tree.run.status is RunStatus.FAILED:
                for call, _, _ in self.outcomes:
                    load(call.input)  # Raises if stored text, passed on unread, was the real cause.
            lack = (
                lack_of_calls(self.record, scheduler.tree.plan, scheduler.refused)
                if scheduler.refused
                else None
            )
            return Commit(self.record, scheduler.tree, release=True, due_at=scheduler.wake_at, lack=lack)
        # With nothing to store, a write still proves that the lease stands, which a call must not go without.
        if (
            scheduler.tree.changed
            or scheduler.tree.run.status != self.record.status
            or (self.calls and not just_read)
            or self.asking
        ):
            return Commit(self.record, scheduler.tree)
        return None

    def _mark(self, call: Call, now: float) -> None:
        self.marked.add(call)
        self.scheduler.mark_begun(call, now)

    def _withdraw_needless(self, now: float, *, calling: bool) -> None:
        """Takes back the calls about to begin if their run or sub-flow has ended, or the worker stops."""
        self.scheduler.advance(now, calling=False)
        for call in [*self.marked, *(permit.call for permit in self.asking)]:
            execution = self._execution_of(call)
            if execution is None or execution.permit is None or execution.permit.begun:
                self.marked.discard(call)
            elif not (calling and self.scheduler.may_begin(call)):
                self.withdraw(execution, now)
        self.asking = [each for each in self.asking if not each.withdrawn and self._execution_of(each.call)]

    def _execution_of(self, call: Call) -> Execution | None:
        execution = self.executions.get(call.step)
        return execution if execution and execution.call is call else None

    def rebase(self, record: RunRecord, steps: Iterable[Row]) -> None:
        """Starts again from the stored state. Outcomes that it has, or no longer wants, are dropped."""
        self.record, self.just_read = record, True
        tree = record.tree(steps)
        if record.is_being_cancelled:  # Once the lease is gone, nobody can tell which steps were under way.
            cancel_tree(tree, time.time(), leased=True)
            tree.run.finished_at = None  # `cancel_run` has yet to log the cancel and send the callback.
        scheduler = self.scheduler = Scheduler(tree)
        self.outcomes += [(call, NotBegun(), call.started_at) for call in self.calls if call in self.marked]
        self.calls = []
        for call, outcome, at in self.outcomes:
            if scheduler.adopt(call):
                scheduler.record(call, outcome, at)
        for execution in self.executions.values():
            scheduler.adopt(execution.call)

    def unwanted(self) -> list[Execution]:
        """Gives up the calls whose steps were cancelled or replaced."""
        flying = self.scheduler.flying
        if len(flying) == len(self.executions) + len(self.calls):
            return []
        names = [
            name for name, execution in self.executions.items() if flying.get(name) is not execution.call
        ]
        return [self.executions.pop(name) for name in names]

    def show_running(self, execution: Execution) -> bool:
        """Has a call that is taking a while stored as running. Quick ones never pay for that write."""
        name = execution.call.step
        # A `once` call is stored as running when it begins, and not before.
        if self.scheduler.flying.get(name) is not execution.call or execution.call.use.effect is Effect.ONCE:
            return False
        tree = self.scheduler.tree
        tree.touch(tree.slots[name])
        return True
