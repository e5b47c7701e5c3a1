"""Creating and joining queues, and their live-update topics. A queue is created when first named."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError

from engine.core.errors import Fault, InvalidInput
from engine.core.scheduling.routing import OPERATORS_QUEUE
from review.models import Queue

ALL_QUEUES_TOPIC = "queues"


def topics(names: Iterable[str]) -> list[str]:
    """What to announce when the tasks of these queues change."""
    return [ALL_QUEUES_TOPIC, *map(queue_topic, set(names))]


def queue_topic(name: str) -> str:
    return f"queue:{name}"


def ensure_queues(names: Iterable[str]) -> None:
    # Sorted, so that two transactions that create the same queues cannot deadlock.
    Queue.objects.bulk_create([Queue(name=name) for name in sorted(set(names))], ignore_conflicts=True)


def check_queue_filter(name: str) -> None:
    if name != OPERATORS_QUEUE:
        check_queue_name(name)


def check_queue_name(name: str) -> None:
    try:
        Queue(name=name).clean_fields()
    except ValidationError as error:
        raise InvalidInput(Fault(("queue",), f"{name!r} cannot name a queue. {error.messages[0]}")) from None


def join_queues(user: Any, names: Iterable[str]) -> None:
    """Makes the user a member of these queues, creating them as needed."""
    wanted = list(names)
    for name in wanted:
        check_queue_name(name)
    ensure_queues(wanted)
    user.queues.add(*wanted)
