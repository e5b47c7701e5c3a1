"""Erases the events that runs took or waited for."""

from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import Exists, OuterRef

from engine.core.events import match_digest
from engine.models import Event, EventAttachment, EventWait, TakenEvent
from engine.models.subjects import PrunedEventKey
from engine.sql.audit_log_guard import ERASED, blank_details, entries_of_event
from engine.subjects.digests import keyed_digest
from engine.subjects.links import event_keys


def keys_of_runs(run_ids: Collection[UUID]) -> set[tuple[str, str]]:
    """Each name with its key."""
    pruned = PrunedEventKey.objects.filter(run__in=run_ids).values_list("name", "key")
    return {(name, key) for _, name, key in event_keys(run_ids)} | set(pruned)


def erase_events(keys: Iterable[tuple[str, str]]) -> tuple[set[int], set[int], set[UUID]]:
    """Call it once the runs are deleted. Returns the events erased, those kept, and the attachments let go.

    An event that another run has taken, or waits for, is that run's too, and stays.
    """
    erased, kept, attachments = set[int](), set[int](), set[UUID]()
    for name, key in sorted(keys):
        match = match_digest(name, key)
        events = Event.objects.filter(match=match)
        # A delivery turns a wait into a taken event in one transaction, so one statement sees either.
        is_used = Exists(TakenEvent.objects.filter(event=OuterRef("pk"))) | Exists(
            EventWait.objects.filter(match=match, run__created_at__lte=OuterRef("created_at"))
        )
        rows = list(events.annotate(is_used=is_used).values_list("id", "id_digest", "is_used"))
        for event_id, id_digest, used in rows:
            (kept if used else erased).add(event_id)
            if not used:
                attachments |= _erase(event_id, id_digest)
        if not any(used for _, _, used in rows):
            blank_details(entries_of_event(name, key))
    return erased, kept, attachments


def _erase(event_id: int, id_digest: str | None) -> set[UUID]:
    """An event with an `id` leaves an empty row, by which a repeat is recognised and dropped."""
    links = EventAttachment.objects.filter(event=event_id)
    attachments = set(links.values_list("attachment", flat=True))
    links.delete()
    event = Event.objects.filter(id=event_id)
    if id_digest:
        event.update(
            key=ERASED,
            match="",
            data="null",
            id_digest=keyed_digest(id_digest),
            webhook_message=None,
            is_new=False,
        )
    else:
        event.only("id").delete()
    return attachments
