"""Which of a run's steps are at work, and so how many more items each map may start."""

from collections import deque

from engine.core.states import StepStatus
from engine.core.tree import Slot


class Workload:
    """A step is at work while it is being called or waits to be. One that waits for a person is not.

    An item takes one of its map's places while any step in it is at work.
    """

    def __init__(self) -> None:
        self._at_work: set[Slot] = set()
        self._roomy: dict[Slot, None] = {}
        """The maps that may have room for another item, the innermost last."""

    def __bool__(self) -> bool:
        return bool(self._at_work)

    def occupy(self, slot: Slot) -> None:
        if slot not in self._at_work:
            self._at_work.add(slot)
            self._count(slot, 1)

    def vacate(self, slot: Slot) -> None:
        if slot in self._at_work:
            self._at_work.remove(slot)
            self._count(slot, -1)

    def line_up(self, holder: Slot) -> list[Slot]:
        """Puts a holder's items in line. Returns those that need no place, to be visited at once."""
        holder.backlog = deque()
        placeless: list[Slot] = []
        for item in holder.children:
            idle = item.step.status in (StepStatus.PENDING, StepStatus.RUNNING) and not item.busy
            (holder.backlog if idle or "stale" in item.step.notes else placeless).append(item)
        self._roomy[holder] = None
        return placeless

    def admit(self) -> Slot | None:
        """The next item for which there is room."""
        while self._roomy:
            holder = next(reversed(self._roomy))
            if holder.backlog and holder.taken < holder.node.concurrency and holder.is_open:
                return holder.backlog.popleft()
            del self._roomy[holder]
        return None

    def _count(self, slot: Slot, change: int) -> None:
        while slot.parent is not slot:
            was_busy, slot.busy = slot.busy > 0, slot.busy + change
            if slot.index is not None and was_busy != (slot.busy > 0):
                slot.parent.taken += change
                if change < 0 and slot.parent.backlog:
                    self._roomy[slot.parent] = None
            slot = slot.parent
