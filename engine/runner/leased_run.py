"""One leased run in a worker's memory."""

from collections.abc import Callable, Sequence

from engine.core.definition.plan import ToolUse
from engine.core.scheduling.outcomes import Call, NotBegun, Outcome
from engine.core.scheduling.reruns import cancel_tree
from engine.core.scheduling.room import Room
from engine.core.scheduling.scheduler import Scheduler
from engine.core.scheduling.stored import Outdated
from engine.core.states import Effect, RunStatus
from engine.core.values import load
from engine.flows.requirements import unmet_for_calls
from engine.runner.tool_loop import Execution
from engine.runtime import clock
from engine.runtime.permits import StartPermit
from engine.sql.reads import Row
from engine.transitions.commits import Commit
from engine.transitions.leases import AT_ONCE
from engine.transitions.records import RunRecord
from engine.usage.meter import UsageMeter


class LeasedRun:
    """Keeps the outcomes that are not stored yet, to apply them again if the stored run changes."""

    __slots__ = (
        "arrived",
        "calls",
        "executions",
        "has_yielded",
        "is_outdated",
        "just_read",
        "meter",
        "outcomes",
        "permit_requests",
        "permitted",
        "record",
        "room",
        "scheduler",
    )

    def __init__(self, record: RunRecord, steps: Sequence[Row], room: Room | None = None) -> None:
        self.record, self.room = record, room
        self.meter = UsageMeter(record.usage)
        self.is_outdated = False
        """The run changed while it was being read. It cannot `advance` before a `rebase` has succeeded."""
        try:
            self.scheduler = Scheduler(record.partial_tree(steps), room)
        except Outdated:
            self.scheduler, self.is_outdated = Scheduler(record.tree()), True
        self.executions: dict[str, Execution] = {}
        self.arrived: list[tuple[Execution, Outcome, float]] = []
        """Outcomes that wait for the run's turn, because recording one can evaluate expressions."""
        self.has_yielded = False
        """Its last turn ended before its scheduling did. Nothing may be started or permitted meanwhile."""
        self.outcomes: list[tuple[Call, Outcome, float]] = []
        self.calls: list[Call] = []
        """The calls to make once the changes that led to them are stored."""
        self.permitted: set[Call] = set()
        """The calls with a side effect that are permitted to begin, and are not yet known to have begun."""
        self.permit_requests: list[StartPermit] = []
        """The permits of calls that have finished waiting.

        They are granted once the next commit is stored.
        """
        self.just_read = True

    def record_outcome(self, execution: Execution, outcome: Outcome, now: float) -> bool:
        """Records a call's outcome. Returns False, and records nothing, if the call has been abandoned."""
        call = execution.call
        if self.executions.get(call.step) is not execution:
            return False
        del self.executions[call.step]
        self.permitted.discard(call)
        self.outcomes.append((call, outcome, now))
        self.scheduler.record(call, outcome, now)
        return True

    def withdraw(self, execution: Execution, now: float) -> bool:
        """Takes a call back if it has not begun, which costs its step no attempt and leaves no doubt."""
        return execution.withdraw() and self.record_outcome(execution, NotBegun(), now)

    def advance(
        self,
        now: float,
        *,
        calling: bool,
        begins_at_once: Callable[[ToolUse, int], bool],
        may_call: Callable[[ToolUse], bool],
        is_turn_over: Callable[[], bool],
    ) -> Commit | None:
        """Schedules the run. Returns what must be stored before `calls` and `permit_requests` go ahead.

        A `once` call is stored as begun only when it can really begin, which for most calls is now. A call
        that may have to wait asks for its permit after waiting. So a crash during the wait leaves no unknown
        outcome, and after a cancel the commit's revision check keeps the call from beginning.
        """
        if self.is_outdated:
            raise Outdated
        scheduler = self.scheduler
        self.has_yielded = not (
            self._record_arrived(is_turn_over) and scheduler.visit_steps(now, is_turn_over)
        )
        if self.has_yielded:
            return self._commit_so_far(calling=calling)
        if self.permitted or self.permit_requests:
            self._withdraw_needless(now, calling=calling)
            scheduler.visit_steps(now)
        self.calls = scheduler.take_calls(now, calling=calling, may_call=may_call)
        for position, call in enumerate(self.calls):
            call.on_usage = self.meter.add
            if call.use.effect is not Effect.NONE and begins_at_once(call.use, position):
                self._permit(call, now)
        for permit in self.permit_requests:
            self._permit(permit.call, now)
        just_read, self.just_read = self.just_read, False
        if not scheduler.in_flight and not (calling and scheduler.room_wanted):
            if scheduler.tree.run.status is RunStatus.FAILED:
                for call, _, _ in self.outcomes:
                    # Stored JSON is passed to tools unparsed. This raises if corrupt JSON is what failed the
                    # run.
                    load(call.input)
            unmet = (
                unmet_for_calls(self.record, scheduler.tree.plan, scheduler.refused)
                if scheduler.refused
                else None
            )
            due_at = AT_ONCE if scheduler.room_wanted else scheduler.wake_at
            return Commit(
                self.record, scheduler.tree, release=True, due_at=due_at, unmet=unmet, meter=self.meter
            )
        # Even with no changes, a commit proves that the lease is still ours, and no call may start without
        # that proof.
        if (
            scheduler.tree.changed
            or scheduler.tree.run.status != self.record.status
            or (self.calls and not just_read)
            or self.permit_requests
        ):
            return Commit(self.record, scheduler.tree, meter=self.meter)
        return None

    def _record_arrived(self, is_turn_over: Callable[[], bool]) -> bool:
        """Returns whether it has recorded them all."""
        arrived, done = self.arrived, 0
        try:
            for execution, outcome, at in arrived:
                if done and is_turn_over():
                    return False
                done += 1
                self.record_outcome(execution, outcome, at)
        finally:
            del arrived[:done]
        return True

    def _commit_so_far(self, *, calling: bool) -> Commit | None:
        """A stopping worker leaves the rest of the scheduling to another, once its calls have ended."""
        tree, self.just_read = self.scheduler.tree, False
        if not (calling or self.scheduler.in_flight or self.arrived):
            return Commit(self.record, tree, release=True, due_at=AT_ONCE, meter=self.meter)
        return Commit(self.record, tree, meter=self.meter) if tree.changed else None

    def _permit(self, call: Call, now: float) -> None:
        self.permitted.add(call)
        self.scheduler.mark_begun(call, now)

    def _withdraw_needless(self, now: float, *, calling: bool) -> None:
        """Takes back the calls about to begin if their run or sub-flow has ended, or the worker stops."""
        for call in [*self.permitted, *(permit.call for permit in self.permit_requests)]:
            execution = self._execution_of(call)
            if execution is None or execution.permit is None or execution.permit.begun:
                self.permitted.discard(call)
            elif not (calling and self.scheduler.may_begin(call)):
                self.withdraw(execution, now)
        self.permit_requests = [
            each for each in self.permit_requests if not each.withdrawn and self._execution_of(each.call)
        ]

    def _execution_of(self, call: Call) -> Execution | None:
        execution = self.executions.get(call.step)
        return execution if execution and execution.call is call else None

    def rebase(self, record: RunRecord, steps: Sequence[Row]) -> None:
        """Rebuilds the run from its stored state.

        Outcomes that are stored already, or no longer wanted, are dropped. After `Outdated`, call it again.
        """
        self.is_outdated = True
        tree = record.partial_tree(steps)
        tree.load([*(call.step for call, _, _ in self.outcomes), *(call.step for call in self.calls)])
        tree.load(self.executions)
        if record.is_being_cancelled:  # Once the lease is gone, nobody can tell which steps were under way.
            cancel_tree(tree, clock.now(), leased=True)
            tree.run.finished_at = None  # `cancel_run` has yet to log the cancel and send the callback.
        self.record, self.meter.stored = record, record.usage
        scheduler = self.scheduler = Scheduler(tree, self.room)
        self.outcomes += [
            (call, NotBegun(), call.started_at) for call in self.calls if call in self.permitted
        ]
        self.calls = []
        for call, outcome, at in self.outcomes:
            if scheduler.adopt(call):
                scheduler.record(call, outcome, at)
        for execution in self.executions.values():
            scheduler.adopt(execution.call)
        self.is_outdated, self.just_read = False, True

    def pop_unwanted(self) -> list[Execution]:
        """Removes and returns the executions whose steps were cancelled or replaced."""
        flying = self.scheduler.in_flight
        if len(flying) == len(self.executions) + len(self.calls):
            return []
        names = [
            name for name, execution in self.executions.items() if flying.get(name) is not execution.call
        ]
        return [self.executions.pop(name) for name in names]

    def show_running(self, execution: Execution) -> bool:
        """Marks a slow call's step to be stored as running. Quick calls are spared that write."""
        name = execution.call.step
        # A `once` call is stored as running when it begins, and not before.
        if (
            self.scheduler.in_flight.get(name) is not execution.call
            or execution.call.use.effect is Effect.ONCE
        ):
            return False
        tree = self.scheduler.tree
        tree.touch(tree.by_name[name])
        return True
