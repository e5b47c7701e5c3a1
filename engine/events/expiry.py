"""Deletes the events that no run has a use for."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from engine.events.delivery import PAGE
from engine.models import Event, EventWait, TakenEvent
from engine.runtime import clock

_DAY = 86_400
_LONGEST_DAYS = 36_500


def expiry_period() -> float:
    """How often to look, in seconds: each hour, unless events are kept for less than that."""
    return min(max(float(settings.TOOLSNODE_KEEP_EVENTS_DAYS) * _DAY / 2, 1), 3600)


def remove_expired_events() -> None:
    """A periodic job. An event that a run has taken stays until that run is pruned, for its reruns.

    What erasure has left of an event stays for good, so that its `id` cannot be used again.
    """
    days = min(settings.TOOLSNODE_KEEP_EVENTS_DAYS, _LONGEST_DAYS)
    # A delivery turns a wait into a taken event in one transaction, so one statement sees either.
    waits = EventWait.objects.filter(match=OuterRef("match"), run__created_at__lte=OuterRef("created_at"))
    expired = Event.objects.filter(
        ~Exists(TakenEvent.objects.filter(event=OuterRef("pk"))),
        ~Exists(waits),
        ~Q(match=""),
        created_at__lt=clock.now_datetime() - timedelta(days=days),
    )
    last = 0
    while page := list(expired.filter(id__gt=last).order_by("id").values_list("id", flat=True)[:PAGE]):
        expired.filter(id__in=page).only("id").delete()
        last = page[-1]
