"""A run's steps against time: what ran together, and how long people took."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

from django.utils.translation import gettext as _

from engine.core.definition.step_path import StepPath
from engine.runs.run_view import RunView
from engine.runs.spans import SLOWEST_ITEMS, Span, Spans, length, merged
from engine.runs.step_view import StepView
from engine.runtime import clock

MOST_ROWS = 300
MOST_ITEMS = SLOWEST_ITEMS
"""Of a map's items, only those that took longest get rows. The map's own row stands for them all."""
MOST_AGENT_STEPS = 60
_SMALLEST_SHARE = 0.004
"""Bars closer than this share of the width are drawn as one."""
_NOTABLE_GAP = 1.0


@dataclass(frozen=True)
class Row:
    step: StepView
    depth: int
    work: list[Span]
    """The bars for working and, in `waits`, for waiting on a person, as shares of the timeline's width."""
    waits: list[Span]
    seconds: float
    waited: float
    at_once: int
    """The most of its items that worked at the same time. 0 if there are too many to tell."""
    unlisted: int
    event_waits: list[Span]
    waited_for_events: float
    label: str = ""
    """What stands for the step's name, where that has only numbers."""


class Timeline:
    """A long stretch in which no tool worked is drawn shorter, or an hour's wait would hide all else."""

    def __init__(self, view: RunView, now: float | None = None) -> None:
        run, top = view.run, [step for step in view.steps.values() if step.parent is None]
        end = run.finished_at.timestamp() if run.finished_at else now or clock.now()
        self._spans = spans = Spans(top, end)
        work = [span for step in top for span in spans.work[step.name]]
        waits = merged(span for step in top for span in spans.waits[step.name])
        start = min([run.created_at.timestamp(), *(span[0] for span in work)])
        end = max([end, *(span[1] for span in work)])
        self.seconds, self.waited = end - start, length(waits)
        self.waited_for_events = length(merged(span for step in top for span in spans.event_waits[step.name]))
        self.at_once = 0 if spans.partial else _peak(work)
        self._scale(start, end, merged(work))
        rows = list(self._rows(top, 0))
        self.rows, self.unlisted = rows[:MOST_ROWS], len(rows[MOST_ROWS:])

    def _scale(self, start: float, end: float, busy: list[Span]) -> None:
        self._times = [start, *(moment for span in busy for moment in span), end]
        room = max(length(busy) / 2, 0.001)
        lengths, cut = [], []
        for index, moment in enumerate(self._times[:-1]):
            gap = self._times[index + 1] - moment
            if index % 2 == 0 and gap > max(2 * room, _NOTABLE_GAP):
                cut.append((moment, moment + gap))
                gap = room
            lengths.append(gap)
        total = sum(lengths) or 1
        self._places = [each / total for each in accumulate(lengths, initial=0.0)]
        self.shortened = self._drawn(cut)

    def _place(self, moment: float) -> float:
        index = min(max(bisect_right(self._times, moment) - 1, 0), len(self._times) - 2)
        (early, late), (left, right) = self._times[index : index + 2], self._places[index : index + 2]
        return left + (right - left) * min(max((moment - early) / (late - early or 1), 0), 1)

    def _drawn(self, spans: Iterable[Span]) -> list[Span]:
        placed = merged(((self._place(a), self._place(b)) for a, b in merged(spans)), _SMALLEST_SHARE)
        return [(left := min(a, 1 - _SMALLEST_SHARE), max(b, left + _SMALLEST_SHARE)) for a, b in placed]

    def _rows(self, steps: list[StepView], depth: int, agent: StepView | None = None) -> Iterator[Row]:
        for step in steps:
            work, waits = self._spans.work[step.name], self._spans.waits[step.name]
            events = self._spans.event_waits[step.name]
            if not (work or waits or events):
                continue
            inner = self._spans.inner.get(step.name, [])
            if step.node.agent:
                inner = self._requests_and_calls(inner)
            elif step.node.kind != "flow" and len(inner) > MOST_ITEMS:
                longest = {each.name for each in sorted(inner, key=self._took)[-MOST_ITEMS:]}
                inner = [each for each in inner if each.name in longest]
            yield Row(
                step=step,
                depth=depth,
                work=self._drawn(work),
                waits=self._drawn(waits),
                seconds=length(merged(work)),
                waited=length(merged(waits)),
                at_once=0 if step.name in self._spans.partial else _peak(work),
                unlisted=0 if step.node.agent else step.child_count - len(inner),
                event_waits=self._drawn(events),
                waited_for_events=length(merged(events)),
                label=_label(step, agent) if agent else "",
            )
            yield from self._rows(inner, depth + 1, step if step.node.agent else None)

    def _requests_and_calls(self, children: list[StepView]) -> list[StepView]:
        """An agent's latest steps in order, with each call in place of the container of its turn's calls."""
        steps = [
            step
            for child in children
            for step in ([child] if child.node.use else self._spans.inner.get(child.name, []))
        ]
        return steps[-MOST_AGENT_STEPS:]

    def _took(self, step: StepView) -> float:
        spans = self._spans
        return sum(length(kind[step.name]) for kind in (spans.work, spans.waits, spans.event_waits))


def _label(step: StepView, agent: StepView) -> str:
    """A request's turn, or the name by which the model called a tool."""
    if step.parent == agent.name:
        return _("Turn %(number)s") % {"number": (StepPath(step.name).index or 0) // 2 + 1}
    return step.node.name.removeprefix(f"{agent.node.name}.")


def _peak(spans: list[Span]) -> int:
    edges = sorted([*((start, 1) for start, _ in spans), *((end, -1) for _, end in spans)])
    return max([*accumulate(change for _, change in edges), min(len(spans), 1)])
