"""One leased run in a worker's memory."""

from collections.abc import Iterable

from engine.core.outcomes import Call, Outcome
from engine.core.scheduler import Scheduler
from engine.core.states import RunStatus
from engine.core.values import load
from engine.runner.lanes import Execution
from engine.transitions.commits import Commit
from engine.transitions.records import Row, RunRecord


class Hold:
    """Keeps all that the database does not know yet, so that it can be applied again to a newer state."""

    __slots__ = ("calls", "executions", "just_read", "outcomes", "record", "scheduler")

    def __init__(self, record: RunRecord, steps: Iterable[Row]) -> None:
        self.record = record
        self.scheduler = Scheduler(record.tree(steps))
        self.executions: dict[str, Execution] = {}
        self.outcomes: list[tuple[Call, Outcome, float]] = []
        self.calls: list[Call] = []
        """To be made once the changes that led to them are stored."""
        self.just_read = True

    def take(self, execution: Execution, outcome: Outcome, now: float) -> bool:
        """Takes an outcome, unless its call has been given up."""
        call = execution.call
        if self.executions.get(call.step) is not execution:
            return False
        del self.executions[call.step]
        self.outcomes.append((call, outcome, now))
        self.scheduler.record(call, outcome, now)
        return True

    def advance(self, now: float, *, calling: bool) -> Commit | None:
        """What must be stored before `calls` are made."""
        scheduler = self.scheduler
        self.calls = scheduler.advance(now, calling=calling)
        just_read, self.just_read = self.just_read, False
        if not scheduler.flying:
            if scheduler.tree.run.status is RunStatus.FAILED:
                for call, _, _ in self.outcomes:
                    load(call.input)  # Raises if stored text, passed on unread, was the real cause.
            return Commit(self.record, scheduler.tree, release=True, due_at=scheduler.wake_at)
        # With nothing to store, a write still proves that the lease stands, which a call must not go without.
        if (
            scheduler.tree.changed
            or scheduler.tree.run.status != self.record.status
            or (self.calls and not just_read)
        ):
            return Commit(self.record, scheduler.tree)
        return None

    def rebase(self, record: RunRecord, steps: Iterable[Row]) -> None:
        """Starts again from the stored state. Outcomes that it has, or no longer wants, are dropped."""
        self.record, self.just_read = record, True
        scheduler = self.scheduler = Scheduler(record.tree(steps))
        for call in self.calls:
            scheduler.adopt(call, made=False)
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
        if self.scheduler.flying.get(name) is not execution.call:
            return False
        tree = self.scheduler.tree
        tree.touch(tree.slots[name])
        return True
