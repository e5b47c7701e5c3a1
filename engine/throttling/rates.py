"""Counts calls in a sliding window, over all workers: no stretch of one period holds more than its share."""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from limits import parse_many

from engine.core.errors import ToolsNodeError
from engine.core.values import digest
from engine.models import Gate, Turn
from engine.runtime.batching import Batcher
from engine.runtime.locks import locked_gate


@dataclass(frozen=True)
class Rate:
    calls: int
    seconds: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            (limit,) = parse_many(text)
            if limit.amount > 0:
                return cls(limit.amount, limit.get_expiry())
        except ValueError:
            pass
        raise ToolsNodeError(f"'{text}' is not a rate. Write one such as 10/second or 500/hour.")


@dataclass(frozen=True)
class Window:
    scope: tuple[str, ...]
    rate: Rate
    patience: float | None
    """How far ahead a turn may be given. None gives only turns that are due, and keeps no line."""


@dataclass(frozen=True)
class Verdict:
    granted: bool
    at: float
    """When the call may be made, or else when to ask again."""


def take_turns(windows: list[Window]) -> list[Verdict]:
    """A verdict for each request, with one transaction for each distinct window."""
    places = defaultdict(list)
    for place, window in enumerate(windows):
        places[window].append(place)
    verdicts: dict[int, Verdict] = {}
    for window, asked in places.items():
        with locked_gate(digest([window.scope, window.rate.calls, window.rate.seconds])) as gate:
            verdicts.update(zip(asked, _take(gate, window, len(asked)), strict=True))
    return [verdicts[place] for place in range(len(windows))]


def _take(gate: Gate, window: Window, count: int) -> list[Verdict]:
    """Turn number n may come one period after turn n - calls, so only the latest turns are kept."""
    rate, patience, now, first = window.rate, window.patience or 0, time.time(), gate.turns
    kept = Turn.objects.filter(gate=gate)
    times = dict(kept.filter(number__lt=first + count - rate.calls).values_list("number", "at"))
    if now > gate.last_turn_at + rate.seconds + 2 * patience:
        gate.line_ends_at = 0  # Nobody in the line came for a whole period: their runs have ended.
    verdicts = []
    for _ in range(count):
        at = max(now, times.get(gate.turns - rate.calls, 0) + rate.seconds)
        if at <= now + patience:
            times[gate.turns] = gate.last_turn_at = at
            gate.turns += 1
            verdicts.append(Verdict(True, at))
        elif window.patience is None:
            verdicts.append(Verdict(False, at))
        else:
            # Each comes back at a time of its own, at the pace of the limit, and so comes back once.
            gate.line_ends_at = max(at, gate.line_ends_at + rate.seconds / rate.calls)
            verdicts.append(Verdict(False, gate.line_ends_at))
    Turn.objects.bulk_create(Turn(gate=gate, number=n, at=times[n]) for n in range(first, gate.turns))
    kept.filter(number__lt=gate.turns - rate.calls).delete()
    gate.save()
    return verdicts


turns = Batcher(take_turns)
