"""Moves up the steps that wait at a rate limit, when steps before them have left the line.

Each deferred step is given its own time to return. Steps leave in many ways: a cancel, a failure elsewhere in
the run, a rerun. So the line is compared with the steps that are really stored, not told of each.
"""

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Max, QuerySet

from engine.core.errors import Conflict, NotFound
from engine.core.states import StepStatus, WaitKind
from engine.models import Gate, Step
from engine.runtime import clock
from engine.throttling.rates import LINE_MEMO, Rate, next_turn_at
from engine.transitions.locked_run import locked_run

CHECK_SECONDS = 2.0
_LEAST_SECONDS_SAVED = 5.0
_LEAST_PART_SAVED = 0.1
"""Moving up writes every run in the line, so it is not done for a small gain."""
_PAUSE_FACTOR = 50
"""Counting a line takes at most one part in so many of this process's time."""


@dataclass
class _Line:
    ended_at: float | None = None
    """The line's end at the last look."""
    look_at: float = 0


_lines: dict[str, _Line] = {}


def shorten_lines() -> None:
    """A periodic job."""
    long = Gate.objects.filter(line_ends_at__gt=clock.now() + _LEAST_SECONDS_SAVED)
    for key in long.values_list("key", flat=True):
        _lines.setdefault(key, _Line())
    for gate in Gate.objects.filter(key__in=list(_lines)):
        if time.monotonic() >= _lines[gate.key].look_at:
            _shorten(gate, _lines[gate.key])


def _shorten(gate: Gate, line: _Line) -> None:
    began, now = time.monotonic(), clock.now()
    waiting = Step.objects.filter(
        run__due_at__isnull=False, status=StepStatus.PENDING, wake_at__isnull=False, notes__contains=gate.key
    )
    found = waiting.aggregate(count=Count("name"), last=Max("wake_at"))
    line.look_at = time.monotonic() + (time.monotonic() - began) * _PAUSE_FACTOR
    end, rate = found["last"] or now, _rate_of(waiting)
    if rate:
        first, spacing = max(now, next_turn_at(gate, rate)), rate.seconds / rate.calls
        shortest = first + (found["count"] - 1) * spacing
        if end - shortest > max(_LEAST_SECONDS_SAVED, (end - now) * _LEAST_PART_SAVED):
            _move_up(waiting, first, spacing)
            end = shortest
    # A step that was deferred a moment ago may not be stored yet, so the end moves only once it is at rest.
    if line.ended_at == gate.line_ends_at:
        if end < gate.line_ends_at:
            Gate.objects.filter(key=gate.key, line_ends_at=gate.line_ends_at).update(line_ends_at=end)
        if not found["count"]:
            _lines.pop(gate.key, None)
    line.ended_at = gate.line_ends_at


def _rate_of(waiting: QuerySet[Step]) -> Rate | None:
    for notes in waiting.values_list("notes", flat=True)[:1]:
        if place := notes.get("memo", {}).get(LINE_MEMO):
            return Rate(place["calls"], place["seconds"])
    return None


def _move_up(waiting: QuerySet[Step], first: float, spacing: float) -> None:
    """Gives the steps new times, in their old order. A step that then comes too early is deferred again."""
    by_run: dict[UUID, dict[str, tuple[float, float]]] = defaultdict(dict)
    rows = waiting.order_by("wake_at").values_list("run_id", "name", "wake_at")
    for place, (run_id, name, wake_at) in enumerate(rows):
        if wake_at is not None and (earlier := first + place * spacing) < wake_at:
            by_run[run_id][name] = wake_at, earlier
    for run_id, times in by_run.items():
        with suppress(Conflict, NotFound), locked_run(run_id) as locked:
            locked.tree.load(times)
            for name, (wake_at, earlier) in times.items():
                tree_node = locked.tree.get(name)
                if tree_node and (tree_node.step.waits_for, tree_node.step.wake_at) == (
                    WaitKind.TIME,
                    wake_at,
                ):
                    locked.tree.touch(tree_node).wake_at = earlier
