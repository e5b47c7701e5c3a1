"""Changing a run from outside its worker: a decision, a cancel or a rerun."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _

from engine import access, doorbell
from engine.core.answers import Answer, answer_step, check_answer, suspend_deadline, waiting_step
from engine.core.errors import Conflict, NotFound, Unreadable
from engine.core.plan import NodePlan
from engine.core.safeguards import UNCONFIRMED, Actor
from engine.core.states import ENDED, RunStatus
from engine.core.tree import Tree
from engine.transitions.commits import Commit, commit_runs
from engine.transitions.leases import AT_ONCE
from engine.transitions.records import RunRecord, read_runs, read_steps


class BeingCancelled(Conflict):
    """The run was stopped with the rest of its file, and only `cancel_run` may change it for now."""


class HeldRun:
    """A run whose row this transaction has locked."""

    def __init__(self, record: RunRecord) -> None:
        self.record = record

    @cached_property
    def tree(self) -> Tree:
        return self.record.tree(read_steps([self.record.id])[self.record.id])

    @property
    def leased(self) -> bool:
        return self.record.lease is not None

    def node(self, step: str) -> NodePlan:
        return self.tree.find(step).node

    def check_answer(self, step: str, ticket: int, answer: Answer, actor: Actor = UNCONFIRMED) -> None:
        check_answer(waiting_step(self.tree, step, ticket), answer, actor)

    def actor(self, user: Any, *, confirm_effects: bool = False) -> Actor:
        """What the user may do to this run. None is the command line, which has every right."""
        if user is None:
            return Actor(confirms_effects=confirm_effects)
        if confirm_effects:
            access.require(user, access.OPERATE_RUNS)
        return Actor(
            is_starter=user.pk == self.record.user_id,
            has_permission=user.has_perm,
            confirms_effects=confirm_effects,
        )

    def answer(
        self,
        step: str,
        ticket: int,
        answer: Answer,
        actor: Actor = UNCONFIRMED,
        *,
        closing_task: bool = False,
    ) -> None:
        """With `closing_task`, the caller closes the task itself, and the desk is not asked to."""
        slot = waiting_step(self.tree, step, ticket)
        answer_step(self.tree, slot, answer, time.time(), actor)
        if closing_task:
            slot.step.stored_question = None

    def suspend_deadline(self, step: str, *, suspended: bool) -> None:
        suspend_deadline(self.tree, self.tree.find(step), suspended)


@contextmanager
def held_run(run_id: UUID | str, *, cancelling: bool = False) -> Iterator[HeldRun]:
    """One transaction, which ends by storing what was changed and making the run due.

    A worker that holds the run keeps its lease. The new revision makes it read the run again before it
    can write anything, letting go included.

    Raises `Unreadable` if this process cannot read the run's definition: only `cancelling` is safe then.
    """
    with transaction.atomic():
        records = read_runs([run_id], lock=True)
        if not records:
            raise NotFound(f"There is no run {run_id}.")
        held = HeldRun(records[0])
        if held.record.is_being_cancelled:
            if not cancelling:
                raise BeingCancelled(_("This run is being cancelled, with the rest of its file."))
            held.record.status = RunStatus.RUNNING  # So that it ends as any run does, with its callback.
        if not cancelling and (faults := held.record.plan.unreadable):
            raise Unreadable(faults)
        yield held
        if "tree" not in vars(held):
            return
        run = held.tree.run
        if not held.tree.changed and run.status == held.record.status:
            return
        goes_on = run.status not in ENDED
        if goes_on:
            run.status = (
                RunStatus.RUNNING if held.leased or held.record.status == "running" else RunStatus.QUEUED
            )
        if goes_on or held.leased:  # First, so that the worker hears of the commit before the pages do.
            doorbell.ring(held.record.id if held.leased else "")
        commit_runs(
            [Commit(held.record, held.tree, release=not held.leased, due_at=AT_ONCE if goes_on else None)]
        )
