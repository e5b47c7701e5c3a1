"""Claims keep two people from working on one task. A claim lapses unless it is renewed."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from engine.live import announce
from review import access
from review.listing import first_open
from review.models import IS_OPEN, Task
from review.queues import topics

_CANDIDATES = 16


def free_for(user: Any) -> Q:
    """The tasks that nobody but this user holds."""
    return _unclaimed() | Q(claimed_by=user)


def claim_next(user: Any, *, queue: str | None = None, skip: Collection[int] = ()) -> Task | None:
    """Claims the most urgent task that nobody holds. No two calls get the same one."""
    access.require_decider(user)
    queues = access.narrowed(access.decidable_queues(user), queue)
    while places := first_open(queues, _unclaimed() & ~Q(id__in=skip), limit=_CANDIDATES):
        for _, task_id in places:
            if access.tasks_in(queues).filter(IS_OPEN, _unclaimed(), id=task_id).update(**_hold(user)):
                task = Task.objects.select_related("run", "flow", "claimed_by").get(id=task_id)
                announce(*topics([task.queue_id]))
                return task
    return None


def claim(task_id: int, user: Any) -> bool:
    """Takes the task, or renews the user's claim on it. False if it is closed or another's."""
    task = access.decidable_task(user, task_id, brief=True)
    taken = Task.objects.filter(IS_OPEN, free_for(user), id=task_id).update(**_hold(user))
    if taken and task.holder_id != user.pk:
        announce(*topics([task.queue_id]))
    return bool(taken)


def release(task_id: int, user: Any) -> None:
    """Gives up the user's claim, if there is one."""
    task = access.decidable_task(user, task_id, brief=True)
    if Task.objects.filter(IS_OPEN, id=task_id, claimed_by=user).update(claimed_by=None, claimed_until=None):
        announce(*topics([task.queue_id]))


def _unclaimed() -> Q:
    return Q(claimed_by=None) | Q(claimed_until__lte=timezone.now())


def _hold(user: Any) -> dict[str, Any]:
    until = timezone.now() + timedelta(seconds=settings.TOOLSNODE_CLAIM_SECONDS)
    return {"claimed_by": user, "claimed_until": until}
