"""When tools worked in steps, and when steps waited for people or for events."""

import math
from collections.abc import Iterable, Sequence

from engine.core.scheduling.step_state import Decided
from engine.runs.history import earlier_facts
from engine.runs.step_view import StepView, read_children

Span = tuple[float, float]

SLOWEST_ITEMS = 3
_EDGE_ITEMS = 10
_MOST_STEPS_IN_ITEMS = 1500


class Spans:
    """The times of some steps and of those inside them, of which it reads a bounded number.

    Of many items it reads the first, the last, the slowest and some that wait, and takes the rest from their
    summary. A container that it has no room to look into counts as working from its start to its end.
    """

    def __init__(self, steps: Sequence[StepView], now: float) -> None:
        self.work: dict[str, list[Span]] = {}
        self.waits: dict[str, list[Span]] = {}
        self.event_waits: dict[str, list[Span]] = {}
        self.inner: dict[str, list[StepView]] = {}
        """The children that were read."""
        self.partial: set[str] = set()
        """The steps in which some were not."""
        for step in reversed(self._read(steps)):  # Children before their containers.
            self._measure(step, now)

    def _read(self, level: Sequence[StepView]) -> list[StepView]:
        found: list[StepView] = []
        room = _MOST_STEPS_IN_ITEMS
        while level:
            found += level
            wanted = []
            for step in level:
                is_in_graph = step.node.flow is not None and "[" not in step.name
                if (is_in_graph or room > 0) and step.child_count:
                    wanted.append((step, _sample(step) if step.has_many_items else range(step.child_count)))
                    room -= 0 if is_in_graph else min(step.child_count, 100)
            read_children(wanted)
            self.inner |= {step.name: step.children(indexes) for step, indexes in wanted}
            level = [child for step, _ in wanted for child in self.inner[step.name]]
        return found

    def _measure(self, step: StepView, now: float) -> None:
        inner = self.inner.get(step.name, [])
        work, waits = own_spans(step, now, with_work=not inner)
        work, event_waits = _apart_from_event_wait(step, work)
        self.event_waits[step.name] = event_waits + [
            span for child in inner for span in self.event_waits[child.name]
        ]
        if len(inner) < step.child_count or any(child.name in self.partial for child in inner):
            self.partial.add(step.name)
        if inner and step.has_many_items and step.shows_result and step.summary:
            work += step.summary.work
        self.work[step.name] = work + [span for child in inner for span in self.work[child.name]]
        self.waits[step.name] = waits + [span for child in inner for span in self.waits[child.name]]


def _sample(step: StepView) -> list[int]:
    every = range(step.child_count)
    stuck = step.summary.stuck[:_EDGE_ITEMS] if step.summary else []
    return sorted({*every[:_EDGE_ITEMS], *every[-_EDGE_ITEMS:], *stuck, *step.slowest_indexes(SLOWEST_ITEMS)})


def own_spans(step: StepView, now: float, *, with_work: bool) -> tuple[list[Span], list[Span]]:
    """When the step itself worked, and when it waited for a person. The steps in it are left out."""
    start = step.started_at.timestamp() if step.started_at and with_work else None
    end, decision = step.finished_at.timestamp() if step.finished_at else now, step.decision
    if _is_from_rerun(decision):
        # Nothing worked or waited between the end of the execution and the edit of its output.
        executed = next((each for each in earlier_facts(step) if not _is_from_rerun(each["decision"])), None)
        if executed is None:
            return [], []
        end, decision = executed["finished_at"] or executed["replaced_at"], executed["decision"]
    if (asked := step.asked_at) is None:
        return [] if start is None else [(start, max(start, end))], []
    answered = min(decision["at"], end) if decision and decision["at"] >= asked else end
    waits = [(since, max(since, until)) for since, until in (*step.earlier_waits, (asked, answered))]
    if start is None:
        return [], waits
    begins = [start, *(max(start, until) for _, until in waits)]
    work = zip(begins, [*(since for since, _ in waits), end], strict=True)
    return [span for span in work if span[0] < span[1]], waits


def _apart_from_event_wait(step: StepView, spans: list[Span]) -> tuple[list[Span], list[Span]]:
    """Splits the time that a step was under way into its work and its waiting for an event."""
    waits_first = bool(step.node.use and step.node.use.tool.takes_events)
    if waits_first and not step.fell_back:
        return [], spans
    if step.event is None:
        return spans, []
    begin, end = 0 if waits_first else step.event["at"], step.event.get("ended_at", math.inf)
    work = [part for start, stop in spans for part in ((start, min(stop, begin)), (max(start, end), stop))]
    waits = [(max(start, begin), min(stop, end)) for start, stop in spans]
    return [span for span in work if span[0] < span[1]], [span for span in waits if span[0] < span[1]]


def seconds_worked(step: StepView) -> float | None:
    """For how long tools worked in a finished step. None if it is unfinished or none did."""
    if step.finished_at is None:
        return None
    work = Spans([step], step.finished_at.timestamp()).work[step.name]
    return length(merged(work)) if work else None


def merged(spans: Iterable[Span], within: float = 0) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + within:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def length(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def _is_from_rerun(decision: Decided | None) -> bool:
    return decision is not None and decision.get("ticket", 0) is None
