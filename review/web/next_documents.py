"""The documents that a reviewer will probably see next, which their browser loads ahead of time."""

from django.db.models import Q

from engine.actors import Actor
from review.models import Task
from review.tasks import access, claims
from review.tasks.listing import first_open
from review.web.views.review_session import ReviewSession

# More than one, because a colleague may claim the first in the meantime.
_AHEAD = 2


def next_documents(shown: Task, user: Actor, review_session: ReviewSession) -> list[str]:
    """The attachments' ids. This claims nothing."""
    queues = access.decidable_queues(user)
    if review_session.queue:
        queues = [review_session.queue] if access.includes(queues, review_session.queue) else []
    others = ~Q(id__in=[shown.pk, *review_session.skipped])
    wanted = claims.open_to(user) & others & review_session.filters.condition(user)
    ids = [task_id for _rank, task_id in first_open(queues, wanted, limit=_AHEAD)]
    tasks = Task.objects.filter(id__in=ids).order_by("rank", "id").only("summary")
    return [task.summary["document"] for task in tasks if "document" in task.summary]
