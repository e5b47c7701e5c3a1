"""Adds messages to the outbox, and deletes old ones."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID, uuid4

from django.conf import settings
from django.db.models import QuerySet

from engine.core.values import JsonObject
from engine.models import Lane, Message
from engine.models.outbox import Destination
from engine.runtime import clock

_RETENTION = {Message.Status.SENT: timedelta(days=7), Message.Status.FAILED: timedelta(days=30)}
_AT_A_TIME = 10_000


def enqueue(
    messages: Sequence[tuple[Destination, str, JsonObject]],
    runs: Sequence[UUID] | None = None,
    sources: JsonObject | None = None,
) -> list[Message]:
    """Stores a message for each (destination, event, body). An email's body has a `subject` and a `body`.

    `runs` has the run that each message is about. Without it, erasure knows a message only by the ids of
    runs and the links to tasks in its body.
    """
    # Sorted, so that two transactions that create the same lanes cannot deadlock.
    lanes = sorted({to.lane for to, _, _ in messages})
    Lane.objects.bulk_create([Lane(name=name) for name in lanes], ignore_conflicts=True)
    now = clock.now_datetime()
    about: Sequence[UUID | None] = [None] * len(messages) if runs is None else runs
    return Message.objects.bulk_create(
        [
            Message(
                key=uuid4(),
                lane_id=to.lane,
                to=str(to),
                event=event,
                body=body,
                queued_at=now,
                due_at=now,
                run=run,
                sources=sources,
            )
            for (to, event, body), run in zip(messages, about, strict=True)
        ],
        batch_size=50,
    )


def replace(message: Message, body: JsonObject, *, sources: JsonObject) -> None:
    """Gives an unsent message another body. It keeps its key, so a receiver that has it drops the repeat.

    It gets a new row, because an attempt that is under way may still write the old body, or an error that
    quotes it, to the old one.
    """
    Message.objects.filter(id=message.pk).delete()
    accepted = {"accepted": message.body["accepted"]} if "accepted" in message.body else {}
    message.pk, message.body, message.sources, message.error = None, body | accepted, sources, ""
    message.save(force_insert=True)


def event_body(event: str, data: JsonObject) -> JsonObject:
    """The payload that Standard Webhooks recommends."""
    return {"type": event, "timestamp": clock.now_datetime().isoformat(), "data": data}


def link(path: str) -> str:
    return f"{settings.TOOLSNODE_BASE_URL}{path}"


def send_again(messages: QuerySet[Message]) -> int:
    """Makes the unsent ones among these messages due now, with a new day of attempts.

    Returns their number.
    """
    unsent, now = messages.exclude(status=Message.Status.SENT), clock.now_datetime()
    Lane.objects.filter(name__in=unsent.values("lane"), lease=None).update(free_at=0)
    return unsent.update(status=Message.Status.WAITING, due_at=now, queued_at=now)


def remove_old() -> None:
    for status, retention in _RETENTION.items():
        old = Message.objects.filter(status=status, queued_at__lt=clock.now_datetime() - retention)
        while Message.objects.filter(id__in=old.values("id")[:_AT_A_TIME]).delete()[0]:
            pass
