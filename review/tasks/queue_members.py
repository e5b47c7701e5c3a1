"""Changing who is in a queue."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from engine import audit_log
from engine.actors import Actor
from review.tasks.membership import free_lost_tasks


@contextmanager
def changing_queues_of(users: Iterable[Any], *, by: Actor) -> Iterator[None]:
    """Joining or leaving a queue changes what a reviewer may read and decide."""
    before = {user: _queues(user) for user in users}
    yield
    for user, queues in before.items():
        audit_log.record(
            "user.changed", by, user.get_username(), queues={"from": queues, "to": _queues(user)}
        )
        free_lost_tasks(user, by=by)


def _queues(user: Any) -> list[str]:
    return list(user.queues.values_list("name", flat=True))
