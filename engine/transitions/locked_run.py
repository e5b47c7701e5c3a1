"""Changing a run from outside its worker: a decision, a cancel or a rerun."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _

from engine import access
from engine.actors import SYSTEM, Actor
from engine.core.definition.plan import NodePlan
from engine.core.errors import Conflict, NotFound, Unreadable
from engine.core.scheduling.answers import Answer, answer_step, check_answer, suspend_deadline, waiting_step
from engine.core.scheduling.safeguards import UNCONFIRMED, Requester
from engine.core.scheduling.step_forms import node_to_answer
from engine.core.scheduling.tree import Tree
from engine.core.states import ENDED, RunStatus
from engine.core.values import JsonObject, load_optional
from engine.runtime import clock
from engine.sql.reads import Row
from engine.transitions.commits import Commit, commit_runs
from engine.transitions.leases import AT_ONCE
from engine.transitions.records import RunRecord, read_first_steps, read_runs


class BeingCancelled(Conflict):
    """The run was stopped with the rest of its file, and only `cancel_run` may change it for now."""


class LockedRun:
    """A run whose row this transaction has locked, or one that `read_unlocked` has given."""

    def __init__(self, record: RunRecord, first_steps: list[Row] | None = None) -> None:
        self.record, self._first_steps = record, first_steps
        self._tree: Tree | None = None
        self.has_moved = False
        """It has another version now, so it needs a new revision even if no step has changed."""

    @property
    def run_id(self) -> UUID:
        return UUID(self.record.id)

    @property
    def tree(self) -> Tree:
        """The run's steps, which are read when they are first needed."""
        if self._tree is None:
            self._tree = self.read_tree()
        return self._tree

    def read_tree(self) -> Tree:
        """Another tree of the run as it is stored. Changes to it are not stored."""
        if self._first_steps is None:
            self._first_steps = read_first_steps([self.record.id])[self.record.id]
        return self.record.partial_tree(self._first_steps)

    def discard_changes(self) -> None:
        self._tree = None

    @property
    def has_changes(self) -> bool:
        """Whether there is anything to store. There is not if the steps were never read."""
        tree = self._tree
        return tree is not None and (
            self.has_moved or bool(tree.changed) or tree.run.status != self.record.status
        )

    @property
    def leased(self) -> bool:
        return self.record.lease is not None

    def node(self, step: str) -> NodePlan:
        return node_to_answer(self.tree.find(step))

    def values_of(self, step: str) -> Iterator[JsonObject | None]:
        """What an edit of the step replaces. Each value is read only when it is asked for."""
        if tree_node := self.tree.get(step):
            yield load_optional(tree_node.step.input)
            yield load_optional(tree_node.step.output)
            yield tree_node.step.state.proposal

    def check_answer(
        self, step: str, ticket: int, answer: Answer, requester: Requester = UNCONFIRMED
    ) -> None:
        check_answer(waiting_step(self.tree, step, ticket), answer, requester)

    def requester(self, user: Actor, *, confirm_effects: bool = False) -> Requester:
        """What the user may do to this run."""
        if user is SYSTEM:
            return Requester(confirms_effects=confirm_effects)
        if confirm_effects:
            access.require(user, access.OPERATE_RUNS)
        return Requester(
            name=user.get_username(),
            is_starter=user.pk == self.record.user_id,
            has_permission=user.has_perm,
            confirms_effects=confirm_effects,
        )

    def answer(
        self,
        step: str,
        ticket: int,
        answer: Answer,
        requester: Requester = UNCONFIRMED,
        *,
        closing_task: bool = False,
    ) -> None:
        """With `closing_task`, the caller closes the task itself, so the commit does not."""
        tree_node = waiting_step(self.tree, step, ticket)
        answer_step(self.tree, tree_node, answer, clock.now(), requester)
        if closing_task:
            tree_node.step.stored_question = None

    def suspend_deadline(self, step: str, *, suspended: bool) -> None:
        suspend_deadline(self.tree, self.tree.find(step), suspended)

    def as_commit(self) -> Commit:
        """The commit that stores what was changed, and makes the run due if it has not ended."""
        run = self.tree.run
        goes_on = run.status not in ENDED
        if goes_on:
            is_running = self.leased or self.record.status == RunStatus.RUNNING
            run.status = RunStatus.RUNNING if is_running else RunStatus.QUEUED
        return Commit(
            self.record,
            self.tree,
            release=not self.leased,
            due_at=AT_ONCE if goes_on else None,
            wakes=goes_on or self.leased,
        )


@contextmanager
def locked_run(run_id: UUID | str, *, cancelling: bool = False) -> Iterator[LockedRun]:
    """Locks the run for one transaction, which ends by storing what was changed and making the run due.

    A worker that has leased the run keeps its lease. The new revision makes it read the run again before
    it can write anything, or release the lease.

    Raises `Unreadable` if this process cannot read the run's definition: only `cancelling` is safe then.
    """
    with transaction.atomic():
        records = read_runs([run_id], lock=True)
        if not records:
            raise NotFound(f"There is no run {run_id}.")
        locked = LockedRun(records[0])
        if locked.record.is_being_cancelled:
            if not cancelling:
                raise BeingCancelled(_("This run is being cancelled, with the rest of its file."))
            locked.record.status = RunStatus.RUNNING  # So that it ends as any run does, with its callback.
        if not cancelling and (faults := locked.record.plan.unreadable):
            raise Unreadable(faults)
        yield locked
        if locked.has_changes:
            commit_runs([locked.as_commit()])
