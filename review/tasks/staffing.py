"""Which queues have anybody to work them."""

from collections.abc import Collection

from review.models import Queue
from review.tasks.access import is_decider


def staffed_queues(names: Collection[str]) -> set[str]:
    queues = Queue.objects.filter(name__in=names).prefetch_related("members")
    return {queue.name for queue in queues if any(map(is_decider, queue.members.all()))}
