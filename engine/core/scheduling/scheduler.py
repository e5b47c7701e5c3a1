"""Decides what a run does next, from nothing but its plan, its steps' states and the time."""

from collections import deque
from collections.abc import Callable

from engine.core.definition.plan import ToolUse
from engine.core.errors import InvalidInput, ToolError
from engine.core.scheduling.answers import pass_deadline
from engine.core.scheduling.changes import (
    cancel_step,
    cancel_within,
    end_run,
    finish_step,
    revive_step,
    take_input,
)
from engine.core.scheduling.container_rules import GrowingKind
from engine.core.scheduling.containers import container_kind
from engine.core.scheduling.effects import is_once, must_store_start, was_interrupted_before_being_once
from engine.core.scheduling.growing import drop_later_children, go_to_next_child
from engine.core.scheduling.inputs import missing, read
from engine.core.scheduling.outcomes import Call, Failed, Interrupted, Outcome
from engine.core.scheduling.pausing import needs_approval, pause_after_restore, pause_step
from engine.core.scheduling.repeated_calls import admit, needs_approval_as_repeat
from engine.core.scheduling.results import (
    fail_without_fallback,
    fall_back_or_fail,
    offer_output,
    record_outcome,
)
from engine.core.scheduling.room import LARGE_INPUT, Room, RoomQueue
from engine.core.scheduling.rounds import OutOfRounds
from engine.core.scheduling.staleness import recheck_step
from engine.core.scheduling.storing import forget_stored
from engine.core.scheduling.timers import Timers
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.scheduling.workload import Workload
from engine.core.states import ENDED, Reason, RunStatus, Source, StepStatus, WaitKind
from engine.core.values import dump, load


class Scheduler:
    """Moves one run along. Give it outcomes with `record`, and it answers `advance` with calls to make.

    It keeps counts so that a step costs the same in a run of any size, but no state of its own: a new
    scheduler on the same steps goes on in the same way. The tree's changes must be stored before the
    calls are made.
    """

    def __init__(self, tree: Tree, room: Room | None = None) -> None:
        self.tree = tree
        self.in_flight: dict[str, Call] = {}
        """The calls whose outcomes are still wanted, by step. Any other call can be cancelled."""
        self.refused: list[ToolUse] = []
        """The tools of the ready steps that `may_call` refused in the last `advance`."""
        self._todo: deque[TreeNode] = deque()
        self._ready: list[TreeNode] = []
        self._earlier_failures: list[TreeNode] = []
        self._timers = Timers(tree)
        self._workload = Workload()
        self._room_queue = RoomQueue(room)
        self._started = False

    def adopt(self, call: Call) -> bool:
        """Takes over a call from an earlier scheduler of this run, if it is still wanted."""
        tree_node = self.tree.get(call.step)
        if tree_node is None or tree_node.step.status not in (StepStatus.PENDING, StepStatus.RUNNING):
            return False
        step = tree_node.step
        same = (step.epoch, step.attempts, step.state.uses_fallback) == (
            call.epoch,
            call.attempts,
            call.fallback,
        )
        if not same or (not tree_node.parent.is_open and not step.state.once_call_begun):
            return False
        step.status = StepStatus.RUNNING
        if not must_store_start(tree_node):
            step.started_at = step.started_at or call.started_at
        correction, step.state.saved_correction = step.state.saved_correction, None
        if correction and correction["input"] == call.input:
            step.state.input_is_corrected, step.state.original_input = True, correction["original"]
        step.input = call.input
        if call.dependency_digest:
            step.state.dependency_digest = call.dependency_digest
        self.in_flight[call.step] = call
        self._workload.occupy(tree_node)
        return True

    def record(self, call: Call, outcome: Outcome, now: float) -> None:
        if self.in_flight.get(call.step) is call:
            del self.in_flight[call.step]
            self._settle(self.tree.by_name[call.step], outcome, now)

    def revisit(self, tree_node: TreeNode) -> None:
        """Tells the scheduler that a waiting step of its tree has got its decision or its event in memory."""
        self._todo.append(tree_node)

    def may_begin(self, call: Call) -> bool:
        """Whether a call that is still waiting should be made: its run goes on, and its input is current."""
        if self.in_flight.get(call.step) is not call:
            return False
        tree_node = self.tree.by_name[call.step]
        return tree_node.parent.is_open and tree_node.reached

    def mark_begun(self, call: Call, now: float) -> None:
        """Notes the start of a call that must not be repeated unasked. Store it before the call is made."""
        tree_node = self.tree.by_name.get(call.step)
        if tree_node is None or self.in_flight.get(call.step) is not call:
            return
        if must_store_start(tree_node) and not tree_node.step.state.once_call_begun:
            step = self.tree.touch(tree_node)
            step.state.once_call_begun, step.started_at = True, step.started_at or now

    def visit_steps(self, now: float, should_yield: Callable[[], bool] | None = None) -> bool:
        """The first part of `advance`, which evaluates expressions and so may take long.

        Returns False if it stopped between two steps because of `should_yield`. The tree's changes can then
        be stored. But no call may begin until it has returned True, as a later step may yet fail the run.
        """
        if not self._started:
            self._start(now)
        self._todo.extend(self._timers.pop_due(now))
        has_visited = False
        while True:
            while self._todo:
                if has_visited and should_yield and should_yield() and self.tree.run.status not in ENDED:
                    self.tree.run.status = RunStatus.RUNNING
                    return False
                self._visit(self._todo.popleft(), now)
                has_visited = True
            if tree_node := self._room_queue.call_next():
                self._workload.vacate(tree_node)
                self._todo.append(tree_node)
            elif item := self._workload.admit():
                self._todo.append(item)
            elif self._earlier_failures and not self._workload:
                self._fail_container(self._earlier_failures.pop(), now)
            else:
                return True

    def advance(
        self,
        now: float,
        *,
        calling: bool = True,
        may_call: Callable[[ToolUse], bool] | None = None,
    ) -> list[Call]:
        """Takes every step as far as it can go, and returns the calls to make.

        Without `calling`, the steps that are ready stay so, as does each that `may_call` refuses.
        """
        self.visit_steps(now)
        calls = self.take_calls(now, calling=calling, may_call=may_call)
        for call in calls:
            self.mark_begun(call, now)
        return calls

    def take_calls(
        self, now: float, *, calling: bool, may_call: Callable[[ToolUse], bool] | None
    ) -> list[Call]:
        """The second part of `advance`. The caller must `mark_begun` each call, when it is about to begin."""
        calls, self.refused = [], []
        if calling and self._ready:
            ready, self._ready = self._ready, []
            for tree_node in ready:
                if tree_node.step.status is not StepStatus.PENDING:
                    continue
                use = tree_node.use
                assert use is not None
                if may_call and not may_call(use):
                    self._ready.append(tree_node)
                    self.refused.append(use)
                else:
                    calls.append(self._call(tree_node, use, now))
        run = self.tree.run
        if run.status not in ENDED:
            run.status = RunStatus.RUNNING if self._workload else RunStatus.WAITING
        return calls

    @property
    def wake_at(self) -> float | None:
        """When `advance` must next be called even if no outcome arrives: 0 for now, None for never."""
        if self._ready and not self.refused and self.tree.run.status not in ENDED:
            return 0
        return self._timers.next_due()

    @property
    def room_wanted(self) -> int:
        """The size of the next input that waits for room, or 0. Call `advance` again when there is room."""
        return self._room_queue.wanted

    def room_in_use(self) -> int:
        """The size of the large inputs of the calls that are in flight, or about to be."""
        sizes = [len(call.input) for call in self.in_flight.values()]
        if not self.refused:  # Those steps will not be called here, so they must not hold up the others.
            sizes += [tree_node.step.size_of("input") for tree_node in self._ready]
        return sum(size for size in sizes if size > LARGE_INPUT)

    def forget_stored(self) -> None:
        """Frees the memory of the steps and values that can be read again."""
        forget_stored(self.tree, steps_too=not self._todo)

    def _start(self, now: float) -> None:
        """Treats the calls that an earlier worker left unfinished as interrupted, and enters the run."""
        self._started = True
        self.tree.load_calls()
        for tree_node in list(self.tree.by_name.values()):
            if tree_node.step.name in self.in_flight:
                continue
            if was_interrupted_before_being_once(tree_node):
                tree_node.step.status, tree_node.step.state.once_call_begun = StepStatus.RUNNING, True
            if tree_node.step.status is StepStatus.RUNNING and tree_node.use:
                self._settle(tree_node, Interrupted(), now)
        if self.tree.run.status not in ENDED:
            self._enter(self.tree.root, now)

    def _settle(self, tree_node: TreeNode, outcome: Outcome, now: float) -> None:
        record_outcome(self.tree, tree_node, outcome, now)
        self._workload.vacate(tree_node)
        if not tree_node.parent.is_open:  # Its container ended during the call, so schedule nothing more.
            if tree_node.step.status in (StepStatus.PENDING, StepStatus.WAITING):
                cancel_step(self.tree, tree_node, now)
        elif tree_node.reached:
            self._todo.append(tree_node)

    def _visit(self, tree_node: TreeNode, now: float) -> None:
        """Takes a step whose dependencies have settled as far as it can go."""
        step = tree_node.step
        if not tree_node.parent.is_open:
            return
        tree_node.reached = True
        if step.state.is_stale:
            self._recheck(tree_node, now)
        if step.status is StepStatus.CANCELLED:
            revive_step(self.tree, tree_node, now)
        if step.wake_at is not None and step.wake_at > now:
            self._timers.add_step(step.name, step.wake_at)
            if step.waits_for is WaitKind.TIME:
                self._workload.occupy(tree_node)
        elif step.status is StepStatus.PENDING:
            if step.state.event and step.waits_for is WaitKind.EVENT:
                self._workload.await_event(tree_node)
            else:
                self._begin(tree_node, now)
        elif step.status is StepStatus.RUNNING:
            if tree_node.use is None:
                self._enter(tree_node, now)
        elif step.status is StepStatus.WAITING:
            if step.wake_at is not None:
                pass_deadline(self.tree, tree_node, now)
                self._todo.append(tree_node)
        elif not tree_node.is_fatal:
            self._after_settling(tree_node, now)
        elif step.state.failed_before_rerun:
            step.state.failed_before_rerun = False
            self._earlier_failures.append(tree_node)
        else:
            self._fail_container(tree_node, now)

    def _recheck(self, tree_node: TreeNode, now: float) -> None:
        before = [tree_node, *tree_node.within()]
        recheck_step(self.tree, tree_node, now)
        for old in before:  # Expanding a container again replaces the tree nodes of its calls in flight.
            self._workload.vacate(old)
        for old in before:
            if old.step.name in self.in_flight:
                if old.step.status is StepStatus.RUNNING:
                    self._workload.occupy(self.tree.by_name[old.step.name])
                else:
                    del self.in_flight[old.step.name]

    def _begin(self, tree_node: TreeNode, now: float) -> None:
        """Works out a pending step's input, and then pauses it, readies its call or creates its children."""
        tree, step, review = self.tree, tree_node.step, tree_node.node.review
        try:
            if not self._resolve_input(tree_node, now):
                self._workload.occupy(tree_node)
                return
            if step.status is StepStatus.PENDING and (
                (tree_node.node.may_call_once and needs_approval_as_repeat(tree, tree_node))
                or (review and needs_approval(tree, tree_node))
            ):
                step.state.approved = False
                pause_step(tree, tree_node, Reason.APPROVAL, now)
        except (ToolError, InvalidInput) as error:
            failure = Failed.by(error)
            # A fallback would let the run go on past an approval that nobody has given.
            guarded = review and review.before and failure.kind != "bad_call"
            (fail_without_fallback if guarded else fall_back_or_fail)(tree, tree_node, failure, now)
        if step.status is StepStatus.PENDING:
            if tree_node.node.may_call_once:
                admit(tree_node)
            if tree.run.restored and is_once(tree_node) and not step.state.checked_after_restore:
                pause_after_restore(tree, tree_node, now)
            elif tree_node.use:
                self._workload.occupy(tree_node)
                self._ready.append(tree_node)
                return
            else:
                tree.touch(tree_node).state.is_expanded = True
                step.status, step.started_at = StepStatus.RUNNING, now
                tree.expand(tree_node)
        self._todo.append(tree_node)

    def _resolve_input(self, tree_node: TreeNode, now: float) -> bool:
        """Gives the step its input if it has none, or skips it. False if it must first wait for room."""
        step, queue = tree_node.step, self._room_queue
        if queue.queues_behind_others(tree_node):
            return False
        if step.reference("input") is not None:
            return queue.admits(tree_node, step.size_of("input"))
        resolved = read(self.tree, tree_node)
        if resolved is None:
            finish_step(self.tree, tree_node, StepStatus.SKIPPED, now)
            return True
        if not queue.admits(tree_node, len(resolved.input)):
            return False
        take_input(step, resolved.input)
        if resolved.dependency_digest:
            step.state.dependency_digest = resolved.dependency_digest
        return True

    def _enter(self, container: TreeNode, now: float) -> None:
        container.unsettled = container.child_count
        if container.unsettled:
            self._todo.extend(container.kind.first_children(container, self._workload))
        if not container.unsettled:
            self._close(container, now)
        elif (backlog := container.backlog) is not None:
            self._todo.extend(self._timers.add_backlog(container, backlog, now))

    def _after_settling(self, tree_node: TreeNode, now: float) -> None:
        container = tree_node.parent
        if container.kind.grows:
            assert isinstance(container.kind, GrowingKind)
            self._grow_or_end(container.kind, tree_node, now)
            return
        self._todo += container.kind.next_children(self.tree, tree_node)
        container.unsettled -= 1
        if not container.unsettled:
            self._close(container, now)

    def _grow_or_end(self, kind: GrowingKind, settled: TreeNode, now: float) -> None:
        tree, container, error = self.tree, settled.parent, None
        is_rejected = settled.step.status is StepStatus.SKIPPED  # A round, under `on_reject: skip`.
        try:
            if not is_rejected and kind.goes_on_after(tree, settled):
                self._todo.append(go_to_next_child(tree, settled))
                return
        except (ToolError, InvalidInput) as raised:
            error = raised
        for dropped in drop_later_children(tree, container, now):
            self.in_flight.pop(dropped.step.name, None)
            self._workload.vacate(dropped)
        if is_rejected:
            finish_step(tree, container, StepStatus.SKIPPED, now).error = settled.step.error
            self._todo.append(container)
        elif error is None:
            self._close(container, now)
        elif isinstance(error, OutOfRounds) and error.proposal is not None:
            container.step.attempts += 1
            container.step.error = dump(Failed(error.kind, error.message).as_json())
            pause_step(tree, container, Reason.ERROR, now, proposal=error.proposal)
            self._todo.append(container)
        else:
            self._fail(container, Failed.by(error), None, now)

    def _close(self, container: TreeNode, now: float) -> None:
        try:
            output = container_kind(container.node).gather_output(self.tree, container)
        except (ToolError, InvalidInput) as error:
            self._fail(container, Failed.by(error), None, now)
            return
        if container is self.tree.root:
            end_run(self.tree, RunStatus.SUCCEEDED, now, output=output)
        else:
            container.step.attempts += 1
            offer_output(self.tree, container, output, Source.TOOL, now)
            self._todo.append(container)

    def _fail_container(self, failed: TreeNode, now: float) -> None:
        if failed.parent.is_open:
            error = load(failed.step.error or "{}")
            container = failed.parent
            message = (
                error["message"] if container is self.tree.root else f"{failed.step.name}: {error['message']}"
            )
            failure = Failed(error["kind"], message, error["retryable"], error.get("traceback"))
            self._fail(container, failure, (failed.root_causes() or [failed])[0].step.name, now)

    def _fail(self, container: TreeNode, failure: Failed, cause: str | None, now: float) -> None:
        if container is self.tree.root:
            end_run(self.tree, RunStatus.FAILED, now, error=dump(failure.as_json() | {"node": cause}))
        else:
            cancel_within(self.tree, container, now)
            container.step.attempts += 1
            fall_back_or_fail(self.tree, container, failure, now)
            self._todo.append(container)
        for tree_node in container.within():
            if tree_node.step.status in (StepStatus.CANCELLED, StepStatus.WAITING):
                self.in_flight.pop(tree_node.step.name, None)
                self._workload.vacate(tree_node)

    def _call(self, tree_node: TreeNode, use: ToolUse, now: float) -> Call:
        tree, step = self.tree, tree_node.step
        assert step.input is not None
        step.status, step.wake_at = StepStatus.RUNNING, None
        if not must_store_start(tree_node):
            step.started_at = step.started_at or now
        run, state = tree.run, step.state
        call = self.in_flight[step.name] = Call(
            run_id=run.id,
            user_id=run.user_id,
            flow=tree.plan.name,
            step=step.name,
            use=use,
            input=step.input,
            dependency_digest=state.dependency_digest,
            epoch=step.epoch,
            attempts=step.attempts,
            fallback=state.uses_fallback,
            missing=missing(tree_node) if tree_node.node.may_skip else {},
            shared_data=run.shared_data,
            memo=state.memo,
            started_at=now,
            feedback=state.feedback,
            key_epoch=state.key_epoch,
            whole_input=tree_node.parent.kind.whole_input(tree_node),
        )
        return call
