"""What follows when a person may no longer work a queue."""

from typing import Any

from django.db.models import Q

from engine.actors import Actor
from engine.runtime.live import announce
from review.models import IS_OPEN, Task
from review.tasks import access, audit_log
from review.tasks.claims import NO_CLAIM
from review.tasks.queues import topics


def free_lost_tasks(person: Any, *, by: Actor) -> None:
    """Ends the person's claims and assignments on the tasks that they may no longer decide.

    Call it in the transaction that changes their role, queues or active flag.
    """
    person = type(person)._default_manager.get(pk=person.pk)  # Without any queues read before the change.
    queues = access.decidable_queues(person)
    if queues is None:
        return
    lost = Task.objects.filter(IS_OPEN, ~Q(queue__in=queues) | Q(disputed=True))
    theirs = lost.filter(Q(assignee=person) | Q(claimed_by=person)).select_related("flow")
    tasks = list(theirs.defer(*Task.BIG_FIELDS))
    if not tasks:
        return
    lost.filter(claimed_by=person).update(**NO_CLAIM)
    lost.filter(assignee=person).update(assignee=None)
    for task in tasks:
        if task.assignee_id == person.pk:
            audit_log.record_on_task("task.unassigned", by, task, was=person.get_username())
    announce(*topics(task.queue_id for task in tasks))
