"""Claims keep two people from working on one task. A claim lapses unless it is renewed."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from engine.actors import SYSTEM, Actor, user_of
from engine.runtime import clock
from engine.runtime.live import announce
from review.models import IS_OPEN, Decision, DecisionState, Task, TaskStatus
from review.tasks import access
from review.tasks.filters import Filters
from review.tasks.listing import first_open, not_excluding
from review.tasks.queues import topics

NO_CLAIM = {"claimed_by": None, "claimed_until": None}

_CANDIDATES = 16


def free_for(user: Actor) -> Q:
    """Matches the tasks that are not claimed by, or assigned to, anybody but this user."""
    return (_unclaimed() | Q(claimed_by=user.pk)) & (Q(assignee=None) | Q(assignee=user.pk))


def answerable_by(user: Actor) -> Q:
    """The tasks to which the user could give any answer now, given a place in their queue."""
    answered = Decision.objects.filter(task=OuterRef("id"), user=user.pk, state=DecisionState.PENDING)
    unanswered = Q(answers=0) | ~Exists(answered)
    turn = unanswered if access.manages(user) else unanswered & Q(disputed=False)
    return free_for(user) & turn & not_excluding(user) & (~Q(barred=user.pk) if user is not SYSTEM else Q())


def open_to(user: Actor) -> Q:
    """The tasks that the user could answer now, or at least decline."""
    declinable = free_for(user) & Q(disputed=True) & not_excluding(user) if access.manages(user) else Q()
    return answerable_by(user) | declinable


def may_decline(task: Task, user: Actor) -> bool:
    """Any operator may reject a disputed task, so that it is never stuck for want of people."""
    return task.is_open and task.disputed and access.manages(user) and not task.excludes(user)


def exclusion(task: Task, user: Actor) -> str:
    """Why this open task is not for the user to answer, whoever has claimed it. Empty if it is."""
    if task.excludes(user):
        return _("You decided an earlier step of this run or gave it a value, so someone else must decide.")
    if user.pk is not None and task.barred_id == user.pk:
        if may_decline(task, user):
            return _("You started this run, so you can only decline this task. Others must approve it.")
        return _("You started this run, so someone else must decide this task.")
    if task.disputed and not access.manages(user):
        return _("This task has gone to an operator.")
    if not task.is_answered_by(user):
        return ""
    if task.disputed:
        return _("You have answered this task, so you can only decline it. Another operator must approve it.")
    return _("You have answered this task. It waits for others.")


def conflict_message(task: Task, user: Actor) -> str:
    """Explains why the user could not claim, assign or decide the task."""
    if task.status == TaskStatus.DECIDED:
        return _("This task has already been decided.")
    if task.status == TaskStatus.CLOSED:
        return _("This task is closed: its run ended, or its step was run again.")
    if why := exclusion(task, user):
        return why
    if task.assignee and task.assignee != user:
        return _("This task is assigned to %(name)s.") % {"name": task.assignee.get_username()}
    if task.claimed_by and task.claimant_id:
        return _("%(name)s is working on this task.") % {"name": task.claimed_by.get_username()}
    return _("This task has just changed hands or queues. Open it again.")


def claim_next(
    user: Actor, *, queue: str | None = None, skip: Collection[int] = (), filters: Filters | None = None
) -> Task | None:
    """Claims the most urgent task that is free. No two calls get the same one."""
    access.require_decider(user)
    queues = access.narrowed(access.decidable_queues(user), queue)
    free = _unclaimed() & open_to(user)
    wanted = free & ~Q(id__in=skip) & (filters.condition(user) if filters else Q())
    while places := first_open(queues, wanted, limit=_CANDIDATES):
        for _rank, task_id in places:
            if access.tasks_in(queues).filter(IS_OPEN, free, id=task_id).update(**_claim_fields(user)):
                task = Task.objects.select_related(*Task.RELATED).defer(*Task.RUN_VALUES).get(id=task_id)
                announce(*topics([task.queue_id]))
                return task
    return None


def claim(task_id: int, user: Actor) -> bool:
    """Takes the task, or renews the user's claim on it. False if it is closed or another's."""
    task = access.decidable_task(user, task_id, brief=True)
    taken = Task.objects.filter(IS_OPEN, open_to(user), id=task_id).update(**_claim_fields(user))
    if taken and task.claimant_id != user.pk:
        announce(*topics([task.queue_id]))
    return bool(taken)


def release(task_id: int, user: Actor) -> None:
    """Gives up the user's claim, if there is one. An assignment stays."""
    task = access.decidable_task(user, task_id, brief=True)
    if Task.objects.filter(IS_OPEN, id=task_id, claimed_by=user.pk).update(**NO_CLAIM):
        announce(*topics([task.queue_id]))


def _unclaimed() -> Q:
    return Q(claimed_by=None) | Q(claimed_until__lte=clock.now_datetime())


def _claim_fields(user: Actor) -> dict[str, Any]:
    until = clock.now_datetime() + timedelta(seconds=settings.TOOLSNODE_CLAIM_SECONDS)
    return {"claimed_by": user_of(user), "claimed_until": until}
