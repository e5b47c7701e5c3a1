"""Keeps the values that a batch has in memory within `TOOLSNODE_WORKER_BYTES`.

The large inputs of the steps under way may take that much, and further such steps wait for room. Values that
are stored may take as much again, and beyond that they are forgotten.
"""

from collections import Counter

from django.conf import settings

from engine.core.scheduling.scheduler import Scheduler
from engine.core.scheduling.storing import held_size

_RESERVED_SHARE = 8
"""However full the budget is, each flow may use one part in this many, so that no flow holds up another."""


class RunRoom:
    """What one run has taken of the budget. It is that run's `engine.core.scheduling.room.Room`."""

    __slots__ = ("budget", "flow_id", "held", "run_id", "taken")

    def __init__(self, budget: "MemoryBudget", run_id: str, flow_id: int) -> None:
        self.budget, self.run_id, self.flow_id = budget, run_id, flow_id
        self.taken = self.held = 0

    def has_room(self, size: int) -> bool:
        return self.budget.fits(size, self.budget.taken, self.budget.taken_by_flow[self.flow_id])

    def take(self, size: int) -> None:
        self.taken += size
        self.budget.taken += size
        self.budget.taken_by_flow[self.flow_id] += size


class MemoryBudget:
    def __init__(self) -> None:
        self.most: int = settings.TOOLSNODE_WORKER_BYTES
        self.taken = 0
        self.taken_by_flow: Counter[int] = Counter()
        self._rooms: dict[str, RunRoom] = {}
        self._held = 0
        self._holders: dict[RunRoom, Scheduler] = {}
        self._waiting: dict[RunRoom, int] = {}
        """The runs that wait for room, each with how much it needs. One that has had a turn is last."""

    def room_for(self, run_id: str, flow_id: int) -> RunRoom:
        room = self._rooms[run_id] = RunRoom(self, run_id, flow_id)
        return room

    def fits(self, size: int, taken: int, taken_by_flow: int) -> bool:
        """A flow that has taken nothing may take any size, so every run gets on."""
        return (
            not taken_by_flow
            or taken + size <= self.most
            or taken_by_flow + size <= self.most // _RESERVED_SHARE
        )

    def note_held(self, run_id: str, scheduler: Scheduler) -> None:
        """Call it after a run has read or stored anything. It may make all runs forget what is stored."""
        room, held = self._rooms[run_id], held_size(scheduler.tree)
        self._held, room.held = self._held + held - room.held, held
        self._holders[room] = scheduler
        if self._held > self.most:
            for each, holder in self._holders.items():
                holder.forget_stored()
                each.held = 0
            self._held, self._holders = 0, {}

    def settle(self, run_id: str, scheduler: Scheduler) -> None:
        """Call it once a run's changes are stored. Only the inputs of its calls still take room."""
        room = self._rooms[run_id]
        if room.taken:
            room.take(scheduler.room_in_use() - room.taken)
        self._waiting.pop(room, None)
        if wanted := scheduler.room_wanted:
            self._waiting[room] = wanted
        self.note_held(run_id, scheduler)

    def release(self, run_id: str) -> None:
        if (room := self._rooms.pop(run_id, None)) is None:
            return
        if room.taken:
            room.take(-room.taken)
        self._held -= room.held
        self._holders.pop(room, None)
        self._waiting.pop(room, None)

    def runs_with_room(self) -> list[str]:
        """The waiting runs for all of which there is room now."""
        if not self._waiting:
            return []
        found, taken, by_flow = [], self.taken, self.taken_by_flow.copy()
        for room, size in self._waiting.items():
            if self.fits(size, taken, by_flow[room.flow_id]):
                found.append(room.run_id)
                taken += size
                by_flow[room.flow_id] += size
        return found

    def flows_without_room(self) -> set[int]:
        """More runs of these flows would only wait here, so they are left to other workers."""
        return {room.flow_id for room in self._waiting}
