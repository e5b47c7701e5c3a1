"""A person's decision: the task, the step and the run change in one transaction, and the first one wins."""

from dataclasses import replace
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from engine.core.answers import Answer
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput
from engine.core.plan import NodePlan
from engine.core.values import JsonObject, digest, encode_object
from engine.live import announce
from engine.transitions import held_run
from review import access
from review.claims import free_for
from review.models import IS_OPEN, Decision, Task, TaskStatus
from review.queues import topics

LONGEST_COMMENT = 10_000


def decide(task_id: int, answer: Answer, *, user: Any) -> Task:
    """Applies the answer in the user's name, and returns the decided task.

    `Conflict` if the task is closed or someone else holds it. After any refusal, nothing has changed.
    """
    task = access.decidable_task(user, task_id)
    if not task.is_open:
        raise Conflict(obstacle(task))
    _check_comment(answer.comment)
    now = timezone.now()
    with held_run(task.run_id) as held:
        mine = Task.objects.filter(IS_OPEN, free_for(user), id=task_id, queue=task.queue_id)
        if not mine.update(status=TaskStatus.DECIDED, closed_at=now):
            raise Conflict(obstacle(Task.objects.get(id=task_id)))
        if answer.input is not None:
            _check_editable(task.input or {}, answer.input, editable_fields(held.node(task.step), user))
        held.answer(task.step, task.ticket, replace(answer, by=user.get_username() if user else ""))
        task.decision = Decision.objects.create(
            task=task,
            user=user,
            action=answer.action,
            input=answer.input,
            output=answer.output,
            comment=answer.comment,
            created_at=now,
        )
        announce(*topics([task.queue_id]))
    task.status, task.closed_at = TaskStatus.DECIDED, now
    return task


def editable_fields(node: NodePlan, user: Any) -> list[str] | None:
    """The input fields that the user may change, or None for all."""
    if access.manages(user):
        return None
    return node.review.policy.editable if node.review else []


def obstacle(task: Task) -> str:
    """Why a decision on the task lost its race."""
    if task.status == TaskStatus.DECIDED:
        return _("This task has already been decided.")
    if task.status == TaskStatus.CLOSED:
        return _("This task is closed: its run ended, or its step was run again.")
    if task.claimed_by and task.holder_id:
        return _("%(name)s is working on this task.") % {"name": task.claimed_by.get_username()}
    return _("This task has just changed hands or queues. Open it again.")


def _check_comment(comment: str) -> None:
    if len(comment) > LONGEST_COMMENT:
        raise InvalidInput(Fault(("comment",), f"It is over the limit of {LONGEST_COMMENT:,} characters."))


def _check_editable(old: JsonObject, new: JsonObject, editable: list[str] | None) -> None:
    if editable is None:
        return
    encode_object(new, "input")
    changed = [
        key for key in old | new if key not in old or key not in new or digest(old[key]) != digest(new[key])
    ]
    if locked := [key for key in changed if key not in editable]:
        allowed = ", ".join(editable) or _("nothing")
        raise Forbidden(
            _("You may not change %(locked)s in this step's input. Its review.editable lists %(allowed)s.")
            % {"locked": ", ".join(locked), "allowed": allowed}
        )
