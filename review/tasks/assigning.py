"""An assignment keeps a task for one person. Unlike a claim, it does not lapse."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db import transaction
from django.db.models import prefetch_related_objects
from django.utils.translation import gettext as _

from engine.actors import SYSTEM, Actor
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput
from engine.runtime.live import announce
from review.models import IS_OPEN, Task
from review.tasks import access, audit_log, claims
from review.tasks.queues import topics


def require_assigner(user: Actor) -> None:
    if not access.manages(user):
        raise Forbidden("Your role may not assign tasks.")


def assign(task_id: int, name: str, *, user: Actor) -> None:
    """Keeps the task for the named person, whoever had it or had claimed it."""
    require_assigner(user)
    task = access.decidable_task(user, task_id, brief=True)
    with transaction.atomic():
        assignee = _eligible(task, name)
        _hand_over(task, assignee=assignee)
        audit_log.record_on_task("task.assigned", user, task, to=assignee.get_username())


def set_free(task_id: int, user: Actor) -> None:
    """Ends the task's assignment and its claim. Only operators may end another person's."""
    task = access.decidable_task(user, task_id, brief=True)
    with transaction.atomic():
        if access.manages(user):
            _hand_over(task, assignee=None)
        elif Task.objects.filter(IS_OPEN, claims.free_for(user), id=task_id).update(
            assignee=None, **claims.NO_CLAIM
        ):
            announce(*topics([task.queue_id]))
        else:
            raise Conflict(claims.conflict_message(Task.objects.get(id=task_id), user))
        if task.assignee:
            audit_log.record_on_task("task.unassigned", user, task, was=task.assignee.get_username())


def candidates(*tasks: Task) -> list[str]:
    """The names of those to whom at least one of the tasks can be assigned."""
    prefetch_related_objects([task for task in tasks if task.answers], "decisions")
    people = get_user_model()._default_manager.filter(is_active=True).prefetch_related("queues")
    return sorted(each.get_username() for each in people if not all(_objection(task, each) for task in tasks))


def _eligible(task: Task, name: str) -> Any:
    users = get_user_model()
    # Locked, so that a deactivation at this moment either refuses the assignment or frees it.
    people = users._default_manager.select_for_update(no_key=True)
    found = name.isprintable() and people.filter(**{users.USERNAME_FIELD: name}).first()
    if not found or not found.is_active:
        raise InvalidInput(Fault(("user",), _("There is no active user named %(name)r.") % {"name": name}))
    if why := _objection(task, found):
        raise InvalidInput(Fault(("user",), why % {"name": name}))
    return found


def _objection(task: Task, person: Any) -> str:
    if not access.includes(access.decidable_queues(person), task.queue_id):
        return _("%(name)s does not work this task's queue.")
    if task.barred_id == person.pk:
        return _("%(name)s started this run, and so may not decide it.")
    if task.excludes(person):
        return _(
            "%(name)s decided an earlier step of this run or gave it a value, and so may not decide this one."
        )
    if task.disputed and not access.manages(person):
        return _("%(name)s is not an operator, and the answers disagree.")
    return _("%(name)s has already answered this task.") if task.is_answered_by(person) else ""


def _hand_over(task: Task, assignee: Any) -> None:
    unchanged = Task.objects.filter(IS_OPEN, id=task.pk, queue=task.queue_id, answers=task.answers)
    if not unchanged.update(assignee=assignee, **claims.NO_CLAIM):
        raise Conflict(claims.conflict_message(Task.objects.get(id=task.pk), SYSTEM))
    announce(*topics([task.queue_id]))
