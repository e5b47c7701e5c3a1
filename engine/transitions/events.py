"""Ends a run's waits for events. The run's lock makes this the one place where a step gets its event."""

import logging
from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from django.db import Error as DatabaseError
from django.db.models import Exists, OuterRef, Q, QuerySet

from engine.attachments import link_runs
from engine.core.attachments import may_hold_references
from engine.core.errors import Conflict, NotFound
from engine.core.scheduling.event_waits import end_event_wait, open_event_wait
from engine.core.states import ENDED
from engine.models import Event, EventAttachment, EventWait, InboundWebhook, Run, StartKey, TakenEvent
from engine.runtime import clock
from engine.transitions.idempotency_keys import webhook_start_key
from engine.transitions.leases import AT_ONCE
from engine.transitions.locked_run import LockedRun, locked_run

_log = logging.getLogger("toolsnode.events")


def end_waits(run_id: UUID, which: Q, *, in_turn: bool = False) -> bool:
    """Gives each of these waits of the run its event, or else times it out if that is due.

    With `in_turn`, the waits are all for one name and key, and those behind the first that goes on are not
    looked at. Returns False if this process cannot change the run now, so that it must be tried again.
    """
    waits = EventWait.objects.filter(which, run=run_id)
    try:
        with locked_run(run_id) as locked:
            if locked.record.status in ENDED:
                waits.delete()
                return True
            matcher = _Matcher(locked)
            for wait in _oldest_first(waits) if in_turn else waits.order_by("id"):
                if not matcher.end(wait) and in_turn:
                    break
    except NotFound:
        waits.delete()
    except Conflict:  # The run is being cancelled, or its definition is for a newer version to read.
        return False
    except DatabaseError:
        raise
    except Exception:
        _log.exception("The run %s cannot be given its event, and is left to a worker to fail.", run_id)
        Run.objects.filter(id=run_id, lease=None).exclude(status__in=ENDED).update(due_at=AT_ONCE)
        return False
    return True


def _oldest_first(waits: QuerySet[EventWait]) -> Iterator[EventWait]:
    """Reads them two at a time: one event ends one wait, however many items of a map wait behind it."""
    last = 0
    while page := list(waits.filter(id__gt=last).order_by("id")[:2]):
        yield from page
        if len(page) < 2:
            return
        last = page[-1].pk


class _Matcher:
    """Chooses the events for the waits of one locked run."""

    def __init__(self, locked: LockedRun) -> None:
        self._locked, self._now = locked, clock.now()
        self._created_at: datetime = Run.objects.values_list("created_at", flat=True).get(id=locked.record.id)
        self._taken: dict[str, list[int]] = {}
        """The events given out so far, by their `match`. The commit stores them as taken."""

    def end(self, wait: EventWait) -> bool:
        """Ends the wait if it can, and says whether it has ended."""
        event = self._oldest_event(wait)
        # The times decide, so the result is the same however late the delivery is.
        in_time = event is not None and (wait.until is None or event.created_at.timestamp() <= wait.until)
        if event is None and (wait.until is None or self._now < wait.until):
            return False
        tree = self._locked.tree
        tree_node = tree.get(wait.step)
        if tree_node is None or not open_event_wait(tree_node.step):
            wait.delete()
        elif event and in_time:
            self._taken.setdefault(wait.match, []).append(event.pk)
            end_event_wait(tree, tree_node, self._now, data=event.data, event_id=event.pk)
            if may_hold_references(event.data):
                given = EventAttachment.objects.filter(event=event).values_list("attachment", flat=True)
                link_runs((wait.run_id, id) for id in given)
        else:
            end_event_wait(tree, tree_node, self._now, data=None)
        return True

    def _oldest_event(self, wait: EventWait) -> Event | None:
        by_others = TakenEvent.objects.filter(event=OuterRef("pk"), run=wait.run_id).exclude(step=wait.step)
        events = (
            Event.objects.filter(~Exists(by_others), match=wait.match, created_at__gte=self._created_at)
            .exclude(id__in=self._taken.get(wait.match, ()))
            .order_by("created_at", "id")
        )
        while (event := events.first()) and self._started_the_run(event):
            TakenEvent.objects.update_or_create(run_id=wait.run_id, event=event, defaults={"step": ""})
        return event

    def _started_the_run(self, event: Event) -> bool:
        """Whether its sender sent the same message to a webhook that started this run."""
        if not (message := event.webhook_message):
            return False
        record = self._locked.record
        webhooks = InboundWebhook.objects.filter(flow=record.flow_id).values_list("id", flat=True)
        return StartKey.objects.filter(
            flow=record.flow_id,
            key__in=[webhook_start_key(webhook, message["id"]) for webhook in webhooks],
            first_run=record.id,
            input_digest=message["body"],
        ).exists()
