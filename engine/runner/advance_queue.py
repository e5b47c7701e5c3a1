"""Decides which of a batch's runs are scheduled next, so that slow expressions delay only their own flow.

Scheduling takes one thread, in rounds that each end with a commit. A run's turn and a flow's part of a round
each have a time limit. A step's expressions are never interrupted, so one step can overrun it.
"""

from collections.abc import Container, Iterable, Iterator
from itertools import islice
from time import monotonic

from engine.core.states import ENDED
from engine.runner.leased_run import LeasedRun

TURN_SECONDS = 0.05
_RUNS_PER_ROUND = 250
"""Commits are kept small, so that tools can work on some runs while the database writes others."""
_QUIET_SECONDS = 0.1
"""A slow flow need not wait once no other has had a turn for so long."""


class AdvanceQueue:
    """The runs that have news, first come first served, except for those of slow flows.

    A flow is slow if its runs used up the time of their last round. It then leaves the thread to the other
    flows, if they want it, for as long as it had it. Slow flows take turns among themselves.
    """

    def __init__(self) -> None:
        self._runs: dict[str, LeasedRun] = {}
        self._slow: dict[int, float] = {}
        """By flow id, the time until which the others go first."""
        self._last_turns: dict[int, float] = {}
        self._turn_ends = 0.0

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, leased: LeasedRun) -> None:
        self._runs[leased.record.id] = leased

    def discard(self, run_id: str) -> None:
        self._runs.pop(run_id, None)

    def is_turn_over(self) -> bool:
        return monotonic() > self._turn_ends

    def seconds_to_wait(self) -> float:
        """How long the runs in the queue must wait for their next round."""
        if not self._slow or any(_goes_first(each, self._slow) for each in self._runs.values()):
            return 0
        return max(min(self._quiet_at(), *self._slow.values()) - monotonic(), 0)

    def next_round(self) -> Iterator[LeasedRun]:
        """Takes runs from the queue. The time until the caller asks for the next is that run's turn."""
        if not self._slow:
            yield from self._take(self._runs.values())
            return
        earlier = dict(self._slow)
        first = [each for each in self._runs.values() if _goes_first(each, earlier)]
        yield from self._take(first)
        if any(each.record.flow_id in earlier for each in first):
            return  # The cancel is committed before another slow run gets its turn.
        flow_id = min(earlier, key=earlier.__getitem__)
        if monotonic() >= min(earlier[flow_id], self._quiet_at()):
            del self._slow[flow_id]
            yield from self._take(each for each in self._runs.values() if each.record.flow_id == flow_id)

    def _quiet_at(self) -> float:
        others = (at for flow_id, at in self._last_turns.items() if flow_id not in self._slow)
        return max(others, default=0) + _QUIET_SECONDS

    def _take(self, runs: Iterable[LeasedRun]) -> Iterator[LeasedRun]:
        began = now = monotonic()
        for leased in list(islice(runs, _RUNS_PER_ROUND)):
            del self._runs[leased.record.id]
            self._turn_ends = now + TURN_SECONDS
            yield leased
            now = self._last_turns[leased.record.flow_id] = monotonic()
            if now - began > TURN_SECONDS:
                # The blame may fall on a quick flow that happened to be last. Its next round clears it.
                self._slow[leased.record.flow_id] = now + (now - began)
                return


def _goes_first(leased: LeasedRun, slow_flows: Container[int]) -> bool:
    """A cancelled run does not wait behind its flow's slow runs, because its calls must be stopped."""
    return leased.record.flow_id not in slow_flows or leased.record.status in ENDED
