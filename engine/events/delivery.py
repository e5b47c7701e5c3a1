"""Finds the runs in which a wait can end, because its event has come or its time is up.

An event and a wait are each committed first, marked `is_new`, and only then is the other table searched.
So whichever commits later finds the other, with no lock between them. If a process dies before its search
is done, the mark stays, and the periodic job makes the search. Finding a run twice does no harm, because
`end_waits` decides under the run's lock.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from uuid import UUID

from django.db import Error as DatabaseError
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from engine.models import Event, EventWait, TakenEvent
from engine.runtime import clock
from engine.transitions.events import end_waits

PAGE = 500
CHECK_SECONDS = 0.5
_INLINE_SECONDS = 0.1
"""For how long a request or a batch delivers. It leaves the rest to the periodic job."""
_TURN_SECONDS = 1.0
"""For how long the job works on one thing, so that an event for many runs does not hold up the others."""
_log = logging.getLogger("toolsnode.events")


def deliver_due() -> None:
    """The periodic job. While nothing is due, it makes one query."""
    while _anything_due():
        progressed = False
        for ids in _pages(Event.objects.filter(is_new=True)):
            for event in Event.objects.filter(id__in=ids).only("match", "created_at").order_by("id"):
                progressed |= _offer(event, _Turn(_TURN_SECONDS))
        turn = _Turn(_TURN_SECONDS)
        for ids in _pages(EventWait.objects.filter(is_new=True), turn):
            progressed |= _check(ids, turn)
        progressed |= _time_out(_Turn(_TURN_SECONDS))
        if not progressed:  # What is left must wait for another process, or for a cancel to finish.
            return


def offer_event_now(event: Event) -> None:
    """Call it once the event is committed. What it cannot do now, the periodic job does."""
    try:
        _offer(event, _Turn(_INLINE_SECONDS))
    except DatabaseError as error:
        _log.warning("An event is stored, and will be delivered later: %s", str(error).strip())


def check_waits_now(wait_ids: Sequence[int]) -> None:
    """Call it once the waits are committed. What it cannot do now, the periodic job does."""
    try:
        _check(wait_ids, _Turn(_INLINE_SECONDS))
    except DatabaseError as error:
        _log.warning("New waits are stored, and will be checked later: %s", str(error).strip())


class _Turn:
    """A time limit that counts from the first success, so that runs which cannot be served use none of it."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._ends_at = seconds, math.inf

    def serve(self, run_id: UUID, which: Q, *, in_turn: bool = False) -> bool:
        if served := end_waits(run_id, which, in_turn=in_turn):
            self._ends_at = min(self._ends_at, time.monotonic() + self._seconds)
        return served

    @property
    def progressed(self) -> bool:
        return self._ends_at < math.inf

    @property
    def is_over(self) -> bool:
        return time.monotonic() > self._ends_at


def _anything_due() -> bool:
    waits = EventWait.objects.values("id")
    due = Event.objects.filter(is_new=True).values("id")
    return due.union(waits.filter(is_new=True), waits.filter(until__lte=clock.now()), all=True).exists()


def _offer(event: Event, turn: _Turn) -> bool:
    """Serves each run that waits for such an event and has not taken this one. True if it did anything."""
    runs = (
        EventWait.objects.filter(match=event.match, run__created_at__lte=event.created_at)
        .filter(~Exists(TakenEvent.objects.filter(event=event.pk, run=OuterRef("run"))))
        .order_by("run_id")
        .values_list("run_id", flat=True)
        .distinct()
    )
    page, complete = list(runs[:PAGE]), True
    while page:
        for run_id in page:
            if turn.is_over:
                return True
            complete &= turn.serve(run_id, Q(match=event.match), in_turn=True)
        page = list(runs.filter(run__gt=page[-1])[:PAGE]) if len(page) == PAGE else []
    if complete:
        Event.objects.filter(id=event.pk).update(is_new=False)
    return complete


def _check(wait_ids: Sequence[int], turn: _Turn) -> bool:
    """Gives new waits the events that were stored before them. True if it did anything."""
    events = Event.objects.filter(match=OuterRef("match"), created_at__gte=OuterRef("run__created_at"))
    checked = set(wait_ids)
    for run_id, ids in _by_run(EventWait.objects.filter(Exists(events), id__in=wait_ids)).items():
        if turn.is_over or not turn.serve(run_id, Q(id__in=ids)):
            checked -= set(ids)
    # A locked row is being deleted. To wait for it could deadlock with the commit that has locked it.
    unlocked = EventWait.objects.filter(id__in=checked).select_for_update(skip_locked=True)
    with transaction.atomic():
        return bool(EventWait.objects.filter(id__in=unlocked.values("id")).update(is_new=False))


def _time_out(turn: _Turn) -> bool:
    overdue = EventWait.objects.filter(until__lte=clock.now()).order_by("until", "id")
    refused: list[UUID] = []
    while page := _by_run(overdue.exclude(run__in=refused)[:PAGE]):
        for run_id, ids in page.items():
            if turn.is_over:
                return True
            if not turn.serve(run_id, Q(id__in=ids)):
                refused.append(run_id)
    return turn.progressed


def _by_run(waits: QuerySet[EventWait]) -> dict[UUID, list[int]]:
    found: dict[UUID, list[int]] = defaultdict(list)
    for run_id, wait_id in waits.values_list("run_id", "id"):
        found[run_id].append(wait_id)
    return found


def _pages(rows: QuerySet[Event] | QuerySet[EventWait], turn: _Turn | None = None) -> Iterator[list[int]]:
    ids, last = rows.order_by("id").values_list("id", flat=True), 0
    while not (turn and turn.is_over) and (page := list(ids.filter(id__gt=last)[:PAGE])):
        yield page
        last = page[-1]
