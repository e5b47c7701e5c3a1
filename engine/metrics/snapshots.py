"""The last hour's figures, computed from a snapshot of the attempt totals each minute.

Runs do no work for it.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from engine.models import AttemptTally, MeterReading
from engine.runtime import clock

MINUTES = 60


@dataclass
class NodeFigures:
    flow: str
    node: str
    attempts: int = 0
    failed: int = 0
    seconds: float = 0

    @property
    def mean(self) -> float:
        return self.seconds / self.attempts


@dataclass(frozen=True)
class LastHour:
    outcomes: dict[int, Counter[str]]
    """The attempts of each minute, oldest first."""
    nodes: list[NodeFigures]


def take_snapshot() -> None:
    """A periodic job that stores this minute's snapshot, and deletes those over an hour old."""
    minute = _minute()
    if not MeterReading.objects.filter(minute=minute).exists():
        MeterReading.objects.bulk_create([_snapshot(minute)[0]], ignore_conflicts=True)
        MeterReading.objects.filter(minute__lte=minute - MINUTES).delete()


def last_hour() -> LastHour:
    minute = _minute()
    stored = MeterReading.objects.filter(minute__range=(minute - MINUTES + 1, minute)).order_by("minute")
    earlier = list(stored.values_list("minute", "outcomes"))
    now, labels = _snapshot(minute)
    outcomes = {each: Counter[str]() for each in range(minute - MINUTES + 1, minute + 1)}
    for (start, before), (_, after) in pairwise([*earlier, (minute, now.outcomes)]):
        outcomes[start] = Counter(after) - Counter(before)
    base = (stored.first() or now).tallies
    nodes: dict[tuple[str, str], NodeFigures] = {}
    for key, (attempts, seconds) in now.tallies.items():
        flow, node, _tool, outcome = labels[key]
        attempts_before, seconds_before = base.get(key, (0, 0))
        if attempts > attempts_before and outcome in ("succeeded", "failed", "paused"):
            figures = nodes.setdefault((flow, node), NodeFigures(flow, node))
            figures.attempts += attempts - attempts_before
            figures.failed += attempts - attempts_before if outcome == "failed" else 0
            figures.seconds += seconds - seconds_before
    return LastHour(outcomes, list(nodes.values()))


def _snapshot(minute: int) -> tuple[MeterReading, dict[str, list[str]]]:
    snapshot, labels = MeterReading(minute=minute, outcomes=Counter(), tallies={}), {}
    for key, names, (*counts, seconds) in AttemptTally.objects.values_list("key", "labels", "tally"):
        labels[key] = names
        snapshot.outcomes[names[-1]] += sum(counts)
        snapshot.tallies[key] = sum(counts), seconds
    return snapshot, labels


def _minute() -> int:
    return int(clock.now() // 60)
