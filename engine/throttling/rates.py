"""Sliding-window rate limits across all workers. A turn is the time at which one call may be made."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from limits import parse_many

from engine.core.errors import ToolsNodeError
from engine.core.values import digest
from engine.models import Gate, Turn
from engine.runtime import clock
from engine.runtime.batching import Batcher
from engine.runtime.locks import lock_row

LINE_MEMO = "_rate_line"
"""The key in a deferred step's memo that says which limit it waits for."""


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
    longest_wait: float | None
    """How many seconds ahead a turn may be granted.

    With None, a call is granted now or refused, and never queued.
    """

    @property
    def key(self) -> str:
        """The key of its `Gate`."""
        return digest([self.scope, self.rate.calls, self.rate.seconds])


@dataclass(frozen=True)
class Verdict:
    granted: bool
    at: float
    """When the call may be made, or else when to ask again."""


def take_turns(windows: list[Window]) -> list[Verdict]:
    """Returns a verdict for each request, using one transaction for each distinct window."""
    positions = defaultdict(list)
    for position, window in enumerate(windows):
        positions[window].append(position)
    verdicts: dict[int, Verdict] = {}
    for window, asked in positions.items():
        with lock_row(window.key) as gate:
            verdicts.update(zip(asked, _take(gate, window, len(asked)), strict=True))
    return [verdicts[position] for position in range(len(windows))]


def next_turn_at(gate: Gate, rate: Rate) -> float:
    """When the limit next allows a call. It may be in the past."""
    earlier = Turn.objects.filter(gate=gate, number=gate.turns - rate.calls).first()
    return earlier.at + rate.seconds if earlier else 0


def _take(gate: Gate, window: Window, count: int) -> list[Verdict]:
    """Turn n may come one period after turn n - `rate.calls`, so only that many turns are stored."""
    rate, longest_wait, now, first = window.rate, window.longest_wait or 0, clock.now(), gate.turns
    kept = Turn.objects.filter(gate=gate)
    times = dict(kept.filter(number__lt=first + count - rate.calls).values_list("number", "at"))
    if now > gate.last_turn_at + rate.seconds + 2 * longest_wait:
        # No deferred step has returned for a whole period, so their runs must have ended.
        gate.line_ends_at = 0
    verdicts = []
    for _ in range(count):
        at = max(now, times.get(gate.turns - rate.calls, 0) + rate.seconds)
        if at <= now + longest_wait:
            times[gate.turns] = gate.last_turn_at = at
            gate.turns += 1
            verdicts.append(Verdict(True, at))
        elif window.longest_wait is None:
            verdicts.append(Verdict(False, at))
        else:
            # Each deferred step gets its own time to return, spaced at the limit's rate, so that it usually
            # needs to ask only once more.
            gate.line_ends_at = max(at, gate.line_ends_at + rate.seconds / rate.calls)
            verdicts.append(Verdict(False, gate.line_ends_at))
    Turn.objects.bulk_create(Turn(gate=gate, number=n, at=times[n]) for n in range(first, gate.turns))
    kept.filter(number__lt=gate.turns - rate.calls).delete()
    gate.save()
    return verdicts


turns = Batcher(take_turns)
