"""A person's decision: the task, the step and the run change in one transaction, and the first one wins."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from django.utils.translation import gettext as _

from engine.actors import Actor, user_of
from engine.attachments import admit_answer, give_to_run
from engine.core.attachments import ids_in
from engine.core.definition.editable import locked_changes
from engine.core.definition.plan import NodePlan
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound, ToolsNodeError
from engine.core.scheduling.answers import Answer
from engine.core.scheduling.stored import Outdated
from engine.core.states import Action
from engine.core.values import JsonObject, encode_object
from engine.runtime import clock
from engine.runtime.live import announce
from engine.transitions import ALWAYS, Condition, LockedRun, locked_run, store_if_unchanged
from review.models import IS_OPEN, Decision, DecisionState, Task, TaskStatus
from review.tasks import access, audit_log
from review.tasks.apply_decision import complete, give_answer, reconsider, settle
from review.tasks.attachments import hold_in_decision
from review.tasks.claims import NO_CLAIM, answerable_by, conflict_message, may_decline, open_to
from review.tasks.guest import Guest
from review.tasks.queues import topics
from review.tasks.sql import close_if_free, closing_with

LONGEST_COMMENT = 10_000


def decide(
    task_id: int,
    answer: Answer,
    *,
    user: Actor,
    bulk: bool = False,
    seconds: float | None = None,
    simulated: bool = False,
    confirm_effects: bool = False,
    only_if: Condition = ALWAYS,
) -> Decision:
    """Records the answer in the user's name. It takes effect now, unless it waits for a hold or a quorum.

    `Conflict` if the task is closed or reserved for someone else. After any refusal, nothing has changed.
    Unless `only_if` holds when the task is read, the task is not found.
    """
    task, unlocked = access.task_to_decide(user, task_id, only_if)
    if not task.is_open:
        raise Conflict(conflict_message(task, user))
    declines = answer.action == Action.REJECT and not bulk
    if user.pk is not None and task.barred_id == user.pk and not (declines and may_decline(task, user)):
        raise Forbidden(conflict_message(task, user))
    if task.excludes(user):
        raise Forbidden(conflict_message(task, user))
    if guest := user.address if isinstance(user, Guest) else "":
        _check_guests_answer(task, answer)
    if bulk and task.disputed:
        raise Conflict(_("The answers to this task disagree. An operator must open it to decide."))
    _check_comment(answer.comment)
    answer, attachments = admit_answer(user, answer, replacing=[task.input, task.output])
    hold = 0 if guest else task.queue.undo_seconds  # A guest has no way to undo.
    at_once = task.quorum == 1 and not hold

    def checked_decision(run: LockedRun, now: datetime) -> Decision:
        given = answer
        if given.input is not None:
            overrides = _check_editable(run.node(task.step), task.input or {}, given.input, user)
            given = replace(given, overrides=overrides)
        # Any other answer is the same whoever gives it, and is checked as it settles.
        if not at_once or given.action == Action.RETRY or given.input is not None or task.error:
            actor = run.requester(user, confirm_effects=confirm_effects)
            if guest:  # They and the starter of a run that nobody started both have no id.
                actor = replace(actor, is_starter=False)
            if bulk and given.action == Action.RETRY:
                actor = replace(actor, retries_in_bulk=True)
            run.check_answer(task.step, task.ticket, given, actor)
        return Decision(
            task=task,
            queue_id=task.queue_id,
            flow_id=task.flow_id,
            user=None if guest else user_of(user),
            guest=guest,
            action=given.action,
            input=given.input,
            output=given.output,
            comment=given.comment,
            created_at=now,
            bulk=bulk,
            simulated=simulated,
            seconds=seconds,
            state=DecisionState.PENDING,
            undo_until=now + timedelta(seconds=hold) if hold else None,
        )

    confirms_retry = confirm_effects and answer.action == Action.RETRY
    decision = None
    if unlocked and at_once and not (confirms_retry or attachments or guest):
        decision = _settle_unlocked(unlocked, task, user, checked_decision)
    if decision is None:
        with locked_run(str(task.run_id)) as locked:
            now = clock.now_datetime()
            if guest:
                _end_reservations(task)
            if not (close_if_free(task, user, now) if at_once else _take_turn(task, user, declines, bulk)):
                raise Conflict(conflict_message(Task.objects.get(id=task_id), user))
            decision = checked_decision(locked, now)
            if confirms_retry:
                audit_log.record_on_task("task.effects_confirmed", user, task)
            if not at_once:
                complete(decision, locked.node(task.step))
                decision.save()
                hold_in_decision(decision, attachments)
                reconsider(locked, task)
                return Decision.objects.get(id=decision.pk)
            settle(locked, task, decision)
            hold_in_decision(decision, attachments)
            give_to_run(locked.record.id, attachments)
    task.status, task.closed_at, task.decision = TaskStatus.DECIDED, decision.created_at, decision
    announce(*topics([task.queue_id]))
    return decision


def _settle_unlocked(
    run: LockedRun, task: Task, user: Actor, checked_decision: Callable[[LockedRun, datetime], Decision]
) -> Decision | None:
    """Stores the task, the decision, the step and the audit log's entry with one statement.

    If anything stands in the way, it stores nothing and returns None. The attempt under the run's lock then
    succeeds, or finds the right reason to refuse: what is read without the lock may be out of date.
    """
    now = clock.now_datetime()
    try:
        decision = checked_decision(run, now)
        give_answer(run, task, decision)
        entry = audit_log.decision_entry(run.record, task, decision)
        return decision if store_if_unchanged(run, closing_with(task, user, now, decision, entry)) else None
    except (ToolsNodeError, Outdated):
        return None


def editable_fields(node: NodePlan, user: Actor) -> list[str] | None:
    """The paths in the input that the user may change, or None for all."""
    if access.manages(user):
        return None
    return node.review.policy.editable if node.review else []


def _check_guests_answer(task: Task, answer: Answer) -> None:
    if answer.action == Action.RETRY:
        raise Forbidden(_("A guest cannot have a step executed again."))
    if ids_in([answer.input, answer.output]) - ids_in([task.input, task.output]):
        raise Forbidden(_("A guest cannot add an attachment."))


def _end_reservations(task: Task) -> None:
    """A claim or an assignment keeps a task from other reviewers, but not from its guest."""
    if not Task.objects.filter(id=task.pk, guest=task.guest).update(assignee=None, **NO_CLAIM):
        raise NotFound(f"There is no task {task.pk}.")


def _take_turn(task: Task, user: Actor, declines: bool, bulk: bool) -> bool:
    """Ends the user's claim, and under a quorum their assignment. False if they may not answer now."""
    turn = open_to(user) if declines else answerable_by(user)
    mine = Task.objects.filter(IS_OPEN, turn, id=task.pk, queue=task.queue_id)
    if bulk:
        mine = mine.filter(disputed=False)
    return bool(mine.update(**NO_CLAIM, **({"assignee": None} if task.quorum > 1 else {})))


def _check_comment(comment: str) -> None:
    if len(comment) > LONGEST_COMMENT:
        raise InvalidInput(Fault(("comment",), f"It is over the limit of {LONGEST_COMMENT:,} characters."))


def _check_editable(node: NodePlan, old: JsonObject, new: JsonObject, user: Actor) -> bool:
    """Whether the input changes fields that `review.editable` does not list, as only an operator may."""
    encode_object(new, "input")
    forbidden = locked_changes(node, old, new)
    if forbidden and (editable := editable_fields(node, user)) is not None:
        allowed = ", ".join(editable) or _("nothing")
        raise Forbidden(
            _("You may not change %(locked)s in this step's input. Its review.editable lists %(allowed)s.")
            % {"locked": ", ".join(forbidden), "allowed": allowed}
        )
    return bool(forbidden)
