"""A run's steps against time: what ran together, and how long people took."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from engine.core.scheduling.step_state import Decided
from engine.runs.queries import RunView, StepView
from engine.runtime import clock

Span = tuple[float, float]

MOST_ROWS = 300
MOST_ITEMS = 3
"""Of a map's items, only those that took longest get rows. The map's own row stands for them all."""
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
    """The most of its items that worked at the same time."""
    unlisted: int


class Timeline:
    """A long stretch in which no tool worked is drawn shorter, or an hour's wait would hide all else."""

    def __init__(self, view: RunView, now: float | None = None) -> None:
        run, self._steps = view.run, view.steps
        self._end = run.finished_at.timestamp() if run.finished_at else now or clock.now()
        self._work: dict[str, list[Span]] = {}
        self._waits: dict[str, list[Span]] = {}
        for step in reversed(view.steps.values()):  # Children before their containers.
            self._measure(step)
        top = [step for step in view.steps.values() if step.parent is None]
        work = [span for step in top for span in self._work[step.name]]
        waits = _merged(span for step in top for span in self._waits[step.name])
        start = min([run.created_at.timestamp(), *(span[0] for span in work)])
        end = max([self._end, *(span[1] for span in work)])
        self.seconds, self.waited, self.at_once = end - start, _length(waits), _peak(work)
        self._scale(start, end, _merged(work))
        rows = list(self._rows(top, 0))
        self.rows, self.unlisted = rows[:MOST_ROWS], len(rows[MOST_ROWS:])

    def _measure(self, step: StepView) -> None:
        work, waits = own_spans(step, self._end)
        self._work[step.name] = work + [span for child in step.children for span in self._work[child]]
        self._waits[step.name] = waits + [span for child in step.children for span in self._waits[child]]

    def _scale(self, start: float, end: float, busy: list[Span]) -> None:
        self._times = [start, *(moment for span in busy for moment in span), end]
        room = max(_length(busy) / 2, 0.001)
        lengths, cut = [], []
        for index, moment in enumerate(self._times[:-1]):
            length = self._times[index + 1] - moment
            if index % 2 == 0 and length > max(2 * room, _NOTABLE_GAP):
                cut.append((moment, moment + length))
                length = room
            lengths.append(length)
        total = sum(lengths) or 1
        self._places = [each / total for each in accumulate(lengths, initial=0.0)]
        self.shortened = self._drawn(cut)

    def _place(self, moment: float) -> float:
        index = min(max(bisect_right(self._times, moment) - 1, 0), len(self._times) - 2)
        (early, late), (left, right) = self._times[index : index + 2], self._places[index : index + 2]
        return left + (right - left) * min(max((moment - early) / (late - early or 1), 0), 1)

    def _drawn(self, spans: Iterable[Span]) -> list[Span]:
        placed = _merged(((self._place(a), self._place(b)) for a, b in _merged(spans)), _SMALLEST_SHARE)
        return [(left := min(a, 1 - _SMALLEST_SHARE), max(b, left + _SMALLEST_SHARE)) for a, b in placed]

    def _rows(self, steps: list[StepView], depth: int) -> Iterator[Row]:
        for step in steps:
            work, waits = self._work[step.name], self._waits[step.name]
            if not work and not waits:
                continue
            inner = [self._steps[name] for name in step.children]
            if step.node.kind != "flow" and len(inner) > MOST_ITEMS:
                longest = {each.name for each in sorted(inner, key=self._took)[-MOST_ITEMS:]}
                inner = [each for each in inner if each.name in longest]
            figures = _length(_merged(work)), _length(_merged(waits)), _peak(work)
            unlisted = len(step.children) - len(inner)
            yield Row(step, depth, self._drawn(work), self._drawn(waits), *figures, unlisted)
            yield from self._rows(inner, depth + 1)

    def _took(self, step: StepView) -> float:
        return _length(self._work[step.name]) + _length(self._waits[step.name])


def own_spans(step: StepView, now: float) -> tuple[list[Span], list[Span]]:
    """When the step's own tool worked, and when it waited for a person. The steps in it are left out."""
    start = step.started_at.timestamp() if step.started_at and not step.children else None
    end, decision = step.finished_at.timestamp() if step.finished_at else now, step.decision
    if _is_from_rerun(decision):
        # Nothing worked or waited between the end of the execution and the edit of its output.
        executed = next(
            (each for each in reversed(step.history) if not _is_from_rerun(each["decision"])), None
        )
        if executed is None:
            return [], []
        end, decision = (executed["finished_at"] or executed["replaced_at"]).timestamp(), executed["decision"]
    if (asked := step.asked_at) is None:
        return [] if start is None else [(start, max(start, end))], []
    answered = min(decision["at"], end) if decision and decision["at"] >= asked else end
    work = [] if start is None else [(start, asked), (max(start, answered), end)]
    return [span for span in work if span[0] < span[1]], [(asked, max(asked, answered))]


def seconds_worked(step: StepView, steps: Mapping[str, StepView]) -> float | None:
    """For how long tools worked in a finished step. None if it is unfinished or none did."""
    if step.finished_at is None:
        return None
    within = [step]
    for each in within:
        within += [steps[name] for name in each.children]
    work = [span for each in within for span in own_spans(each, step.finished_at.timestamp())[0]]
    return _length(_merged(work)) if work else None


def _is_from_rerun(decision: Decided | None) -> bool:
    return decision is not None and decision.get("ticket", 0) is None


def _merged(spans: Iterable[Span], within: float = 0) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + within:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _length(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def _peak(spans: list[Span]) -> int:
    edges = sorted([*((start, 1) for start, _ in spans), *((end, -1) for _, end in spans)])
    return max([*accumulate(change for _, change in edges), min(len(spans), 1)])
