"""What runs wait for: a person, an event or a time."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from django.db.models import Case, Exists, F, OuterRef, Q, TextField, Value, When, Window
from django.db.models.functions import Concat, Length, RowNumber, StrIndex, Substr
from django.db.models.lookups import Contains

from engine.core.scheduling.step_state import AwaitedEvent, StepState
from engine.core.scheduling.steps import StepData
from engine.core.states import ENDED, RunStatus, StepStatus, WaitKind
from engine.core.values import JsonObject
from engine.flows import versions
from engine.models import EventWait, Run, Step
from engine.runs.visibility import Visibility

MOST_IN_A_RUN = 1000
MOST_IN_A_LIST = 20


@dataclass(frozen=True, kw_only=True)
class Wait:
    node: str
    kind: WaitKind
    until: float | None = None
    """A task's deadline, an event's timeout, or the end of a delay. None if the wait has no limit."""
    event: AwaitedEvent | None = None

    def as_json(self) -> JsonObject:
        until = self.until and datetime.fromtimestamp(self.until, UTC).isoformat(timespec="microseconds")
        return {"node": self.node, "kind": self.kind.value, "until": until}


def may_wait(run: Run) -> bool:
    """False for a run that has ended, or that has no stored step yet."""
    return bool(run.revision) and run.status not in ENDED


def waits_among(steps: Iterable[StepData], visibility: Visibility) -> list[Wait]:
    """Sorted by name. Of a withheld step it tells only what its status does: that it needs a person."""
    found = []
    for step in steps:
        kind, state = step.waits_for, step.state
        if kind is None:
            continue
        if not visibility.shows(step.name):
            found += [Wait(node=step.name, kind=kind)] if kind is WaitKind.PERSON else []
        elif kind is WaitKind.PERSON:
            found.append(Wait(node=step.name, kind=kind, until=state.pause and state.pause.get("until")))
        elif kind is WaitKind.EVENT and state.event:
            found.append(Wait(node=step.name, kind=kind, until=state.event["until"], event=state.event))
        else:
            found.append(Wait(node=step.name, kind=kind, until=step.wake_at))
    return sorted(found, key=lambda wait: re.sub(r"\[(\d+)", lambda index: f"[{index[1]:0>9}", wait.node))


def read_waiting_steps(
    run_ids: Collection[UUID], most: int, *, for_people: bool = True
) -> dict[UUID, list[StepData]]:
    """Up to `most` of each run's waiting steps, without their values. It takes one query, or none."""
    waiting = Q(status=StepStatus.PENDING) & (Q(wake_at__isnull=False) | _has_open_event_wait())
    if for_people:
        waiting |= Q(status=StepStatus.WAITING)
    rows = (
        Step.objects.filter(waiting, run__in=run_ids)
        .annotate(
            place=Window(RowNumber(), partition_by="run", order_by=[Length("name"), "name"]),
            # Notes may hold a large proposal, and are needed only for the time at which the wait ends.
            timed_notes=Case(When(_notes_have('"until":'), then="notes"), output_field=TextField()),
        )
        .filter(place__lte=most)
        .values_list("run", "name", "status", "wake_at", "timed_notes")
    )
    found: dict[UUID, list[StepData]] = defaultdict(list)
    for run_id, name, status, wake_at, notes in rows.iterator(chunk_size=100):
        step = StepData(name, StepStatus(status), wake_at=wake_at)
        try:
            stored = StepState.decode(notes)
        except (ValueError, AttributeError):
            continue  # The run's next worker fails it as corrupt.
        step.state.pause, step.state.event = stored.pause, stored.event
        found[run_id].append(step)
    return found


def read_steps_awaiting_events(run_id: UUID) -> list[str]:
    """Their names. One container stands for all the steps in its items."""
    steps = Step.objects.filter(_has_open_event_wait(), run=run_id, status=StepStatus.PENDING, wake_at=None)
    first_bracket = StrIndex(Concat("name", Value("["), output_field=TextField()), Value("["))
    outside_items = Substr("name", 1, first_bracket - 1, output_field=TextField())
    return list(steps.values_list(outside_items, flat=True).distinct())


def runs_awaiting_events(runs: Sequence[Run]) -> set[UUID]:
    """The ids of those that have a step which waits for an event. It reads no step."""
    ids = [
        run.id
        for run in runs
        if run.status == RunStatus.RUNNING and versions.plan_of(run.version_id, run.pins).takes_events
    ]
    waiting = Run.objects.filter(Exists(EventWait.objects.filter(run=OuterRef("pk"))), id__in=ids)
    return set(waiting.values_list("id", flat=True))


def _has_open_event_wait() -> Q:
    return _notes_have('"event":{') & ~_notes_have('"ended_at":')


def _notes_have(text: str) -> Q:
    return Q(Contains(F("notes"), Value(text)))
