"""Decides what a run does next, from nothing but its plan, its steps' states and the time."""

import heapq
from collections import deque
from collections.abc import Callable

from engine.core.answers import pass_deadline
from engine.core.changes import cancel_step, cancel_within, end_run, finish_step, revive_step, take_input
from engine.core.errors import InvalidInput, ToolError
from engine.core.inputs import gathered_output, missing, read
from engine.core.outcomes import Call, Failed, Interrupted, Outcome
from engine.core.pausing import needs_approval, pause_after_restore, pause_step
from engine.core.plan import Kind, ToolUse
from engine.core.policies import fail_for_good, give_up, offer_output, record_outcome
from engine.core.staleness import recheck_step
from engine.core.states import ENDED, Effect, Reason, RunStatus, Source, StepStatus
from engine.core.tree import Slot, Tree
from engine.core.uses import Unavailable
from engine.core.values import dump, load
from engine.core.workload import Workload


class Scheduler:
    """Moves one run along. Give it outcomes with `record`, and it answers `advance` with calls to make.

    It keeps counts so that a step costs the same in a run of any size, but no state of its own: a new
    scheduler on the same steps goes on in the same way. The tree's changes must be stored before the
    calls are made.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.flying: dict[str, Call] = {}
        """The calls whose outcomes are wanted. One that has left this can be cancelled."""
        self.refused: list[ToolUse] = []
        """What the ready steps would call, of those that `may_call` refused in the last `advance`."""
        self._todo: deque[Slot] = deque()
        self._ready: list[Slot] = []
        self._standing: list[Slot] = []
        self._timers: list[tuple[float, str]] = []
        self._workload = Workload()
        self._started = False

    def adopt(self, call: Call) -> bool:
        """Takes over a call from an earlier scheduler of this run, if it is still wanted."""
        slot = self.tree.slots.get(call.step)
        if slot is None or slot.step.status not in (StepStatus.PENDING, StepStatus.RUNNING):
            return False
        step = slot.step
        same = (step.epoch, step.attempts, "fallback" in step.notes) == (
            call.epoch,
            call.attempts,
            call.fallback,
        )
        if not same or (not slot.parent.is_open and "once" not in step.notes):
            return False
        step.status = StepStatus.RUNNING
        if not _needs_mark(slot):
            step.started_at = step.started_at or call.started_at
        if (correction := step.notes.pop("correction", None)) and correction["input"] == call.input:
            step.notes["mapped"] = correction["original"]
        step.input = call.input
        if call.also:
            step.notes["also"] = call.also
        self.flying[call.step] = call
        self._workload.occupy(slot)
        return True

    def record(self, call: Call, outcome: Outcome, now: float) -> None:
        if self.flying.get(call.step) is call:
            del self.flying[call.step]
            self._settle(self.tree.slots[call.step], outcome, now)

    def revisit(self, slot: Slot) -> None:
        """Takes note that a waiting step was answered on this very tree."""
        self._todo.append(slot)

    def may_begin(self, call: Call) -> bool:
        """Whether a call that is still waiting should be made: its run goes on, and what it read stands."""
        if self.flying.get(call.step) is not call:
            return False
        slot = self.tree.slots[call.step]
        return slot.parent.is_open and slot.reached

    def mark_begun(self, call: Call, now: float) -> None:
        """Notes the start of a call that must not be repeated unasked. Store it before the call is made."""
        slot = self.tree.slots.get(call.step)
        if slot is None or self.flying.get(call.step) is not call:
            return
        if _needs_mark(slot) and "once" not in slot.step.notes:
            step = self.tree.touch(slot)
            step.notes["once"], step.started_at = True, step.started_at or now

    def advance(
        self,
        now: float,
        *,
        calling: bool = True,
        may_call: Callable[[ToolUse], bool] | None = None,
        marking: bool = True,
    ) -> list[Call]:
        """Without `calling`, the steps that are ready stay so, as does each that `may_call` refuses.

        Without `marking`, the caller must `mark_begun` each call itself, when it is about to begin.
        """
        if not self._started:
            self._start(now)
        while self._timers and self._timers[0][0] <= now:
            if slot := self._timer_owner(*heapq.heappop(self._timers)):
                self._todo.append(slot)
        while True:
            while self._todo:
                self._visit(self._todo.popleft(), now)
            if item := self._workload.admit():
                self._todo.append(item)
            elif self._standing and not self._workload:
                self._fail_holder(self._standing.pop(), now)
            else:
                break
        calls, self.refused = [], []
        if calling:
            ready, self._ready = self._ready, []
            for slot in ready:
                if slot.step.status is not StepStatus.PENDING:
                    continue
                if may_call and slot.use and not may_call(slot.use):
                    self._ready.append(slot)
                    self.refused.append(slot.use)
                else:
                    calls.append(self._call(slot, now))
        if marking:
            for call in calls:
                self.mark_begun(call, now)
        run = self.tree.run
        if run.status not in ENDED:
            run.status = RunStatus.RUNNING if self._workload else RunStatus.WAITING
        return calls

    @property
    def wake_at(self) -> float | None:
        """When `advance` will next have something to do unprompted."""
        if self._ready and not self.refused and self.tree.run.status not in ENDED:
            return 0
        while self._timers and not self._timer_owner(*self._timers[0]):
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def _timer_owner(self, wake_at: float, name: str) -> Slot | None:
        slot = self.tree.slots.get(name)
        return (
            slot
            if slot and slot.step.wake_at == wake_at and slot.step.status is not StepStatus.CANCELLED
            else None
        )

    def _start(self, now: float) -> None:
        self._started = True
        for slot in self.tree.slots.values():
            if slot.step.name in self.flying:
                continue
            if _was_cut_short_unmarked(slot):
                slot.step.status, slot.step.notes["once"] = StepStatus.RUNNING, True
            if slot.step.status is StepStatus.RUNNING and slot.use:
                self._settle(slot, Interrupted(), now)
        if self.tree.run.status not in ENDED:
            self._enter(self.tree.root, now)

    def _settle(self, slot: Slot, outcome: Outcome, now: float) -> None:
        record_outcome(self.tree, slot, outcome, now)
        self._workload.vacate(slot)
        if not slot.parent.is_open:  # It was let finish.
            if slot.step.status in (StepStatus.PENDING, StepStatus.WAITING):
                cancel_step(self.tree, slot, now)
        elif slot.reached:
            self._todo.append(slot)

    def _visit(self, slot: Slot, now: float) -> None:
        """Takes a step whose dependencies have settled as far as it can go."""
        step = slot.step
        if not slot.parent.is_open:
            return
        slot.reached = True
        if "stale" in step.notes:
            self._recheck(slot, now)
        if step.status is StepStatus.CANCELLED:
            revive_step(self.tree, slot, now)
        if step.wake_at is not None and step.wake_at > now:
            heapq.heappush(self._timers, (step.wake_at, step.name))
            if step.status is StepStatus.PENDING:
                self._workload.occupy(slot)
        elif step.status is StepStatus.PENDING:
            self._begin(slot, now)
        elif step.status is StepStatus.RUNNING:
            if slot.use is None:
                self._enter(slot, now)
        elif step.status is StepStatus.WAITING:
            if step.wake_at is not None:
                pass_deadline(self.tree, slot, now)
                self._todo.append(slot)
        elif not slot.is_fatal:
            self._pass_on(slot, now)
        elif step.notes.pop("standing", False):
            self._standing.append(slot)
        else:
            self._fail_holder(slot, now)

    def _recheck(self, slot: Slot, now: float) -> None:
        before = [slot, *slot.within()]
        recheck_step(self.tree, slot, now)
        for old in before:  # A holder that was laid out anew has new slots for the calls under way.
            self._workload.vacate(old)
        for old in before:
            if old.step.name in self.flying:
                if old.step.status is StepStatus.RUNNING:
                    self._workload.occupy(self.tree.slots[old.step.name])
                else:
                    del self.flying[old.step.name]

    def _begin(self, slot: Slot, now: float) -> None:
        tree, step, review = self.tree, slot.step, slot.node.review
        try:
            if step.input is None:
                self._resolve_input(slot, now)
            if review and step.status is StepStatus.PENDING and needs_approval(tree, slot):
                pause_step(tree, slot, Reason.APPROVAL, now)
        except (ToolError, InvalidInput) as error:
            failure = Failed.by(error)
            # A fallback would let the run go on past an approval that nobody has given.
            guarded = review and review.before and failure.kind != "bad_call"
            (fail_for_good if guarded else give_up)(tree, slot, failure, now)
        if step.status is StepStatus.PENDING:
            if tree.run.restored and _is_once(slot) and "checked_after_restore" not in step.notes:
                pause_after_restore(tree, slot, now)
            elif slot.use:
                self._workload.occupy(slot)
                self._ready.append(slot)
                return
            else:
                tree.touch(slot).notes["opened"] = True
                step.status, step.started_at = StepStatus.RUNNING, now
                tree.lay_out(slot)
        self._todo.append(slot)

    def _resolve_input(self, slot: Slot, now: float) -> None:
        step, reading = slot.step, read(self.tree, slot)
        if reading is None:
            finish_step(self.tree, slot, StepStatus.SKIPPED, now)
            return
        take_input(step, reading.input)
        if reading.also:
            step.notes["also"] = reading.also

    def _enter(self, holder: Slot, now: float) -> None:
        holder.unsettled = len(holder.children)
        if not holder.children:
            self._close(holder, now)
        elif holder.node.kind is Kind.FLOW:
            for child in holder.children:
                child.blockers = len(child.node.needs)
                if not child.blockers:
                    self._todo.append(child)
        else:
            self._todo.extend(self._workload.line_up(holder))

    def _pass_on(self, slot: Slot, now: float) -> None:
        for dependent in slot.dependents():
            dependent.blockers -= 1
            if not dependent.blockers:
                self._todo.append(dependent)
        slot.parent.unsettled -= 1
        if not slot.parent.unsettled:
            self._close(slot.parent, now)

    def _close(self, holder: Slot, now: float) -> None:
        try:
            output = gathered_output(self.tree, holder)
        except (ToolError, InvalidInput) as error:
            self._fail(holder, Failed.by(error), None, now)
            return
        if holder is self.tree.root:
            end_run(self.tree, RunStatus.SUCCEEDED, now, output=output)
        else:
            holder.step.attempts += 1
            offer_output(self.tree, holder, output, Source.TOOL, now)
            self._todo.append(holder)

    def _fail_holder(self, failed: Slot, now: float) -> None:
        if failed.parent.is_open:
            error = load(failed.step.error or "{}")
            holder = failed.parent
            message = (
                error["message"] if holder is self.tree.root else f"{failed.step.name}: {error['message']}"
            )
            failure = Failed(error["kind"], message, error["retryable"], error.get("traceback"))
            self._fail(holder, failure, (failed.root_causes() or [failed])[0].step.name, now)

    def _fail(self, holder: Slot, failure: Failed, cause: str | None, now: float) -> None:
        if holder is self.tree.root:
            end_run(self.tree, RunStatus.FAILED, now, error=dump(failure.as_json() | {"node": cause}))
        else:
            cancel_within(self.tree, holder, now)
            holder.step.attempts += 1
            give_up(self.tree, holder, failure, now)
            self._todo.append(holder)
        for slot in holder.within():
            if slot.step.status in (StepStatus.CANCELLED, StepStatus.WAITING):
                self.flying.pop(slot.step.name, None)
                self._workload.vacate(slot)

    def _call(self, slot: Slot, now: float) -> Call:
        tree, step, use = self.tree, slot.step, slot.use
        assert use is not None and step.input is not None
        step.status, step.wake_at = StepStatus.RUNNING, None
        if not _needs_mark(slot):
            step.started_at = step.started_at or now
        run, notes = tree.run, step.notes
        call = self.flying[step.name] = Call(
            run.id,
            run.user_id,
            tree.plan.name,
            step.name,
            use,
            step.input,
            notes.get("also"),
            step.epoch,
            step.attempts,
            "fallback" in notes,
            missing(slot) if slot.node.may_skip else {},
            run.shared_data,
            notes.get("memo"),
            now,
        )
        return call


def _is_once(slot: Slot) -> bool:
    return slot.use is not None and slot.use.effect is Effect.ONCE


def _needs_mark(slot: Slot) -> bool:
    """Whether its call must be stored as begun before it is made. A cancel lets such a call finish."""
    return _is_once(slot) or bool(slot.use and slot.use.idempotent) or "doubt" in slot.step.notes


def _was_cut_short_unmarked(slot: Slot) -> bool:
    """Whether a first call began and has no result, from a time when its tool did not count as `once`."""
    step = slot.step
    return (
        step.started_at is not None
        and step.status in (StepStatus.PENDING, StepStatus.RUNNING)
        and not step.attempts
        and not step.notes.keys() & {"memo", "fallback"}
        and _is_once(slot)
        and not (slot.use and isinstance(slot.use.tool, Unavailable))
    )
