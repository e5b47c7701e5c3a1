"""The statuses and times of a container's items, summed up by the database, for when there are many."""

from collections import Counter
from functools import cached_property
from uuid import UUID

from engine.core.states import SETTLED, StepStatus
from engine.runtime import clock
from engine.sql.step_reads import ItemGroup, item_groups


class ItemSummary:
    """It follows `StepView.status`, except that an open item waits if any step in it does."""

    def __init__(
        self,
        run_id: UUID,
        container: str,
        count: int,
        *,
        nested: bool,
        unstarted: StepStatus,
        stale: StepStatus | None,
    ) -> None:
        """`unstarted` is shown for a pending item, and `stale` for one whose result a rerun put in doubt."""
        self._count, self._unstarted, self._stale = count, unstarted, stale
        self._groups = item_groups(run_id, container, nested=nested, now=clock.now())

    @cached_property
    def counts(self) -> Counter[StepStatus]:
        counts: Counter[StepStatus] = Counter()
        for group in self._started:
            counts[self._shown(group)] += len(group.indexes)
        counts[self._unstarted] += self._count - counts.total()
        counts[StepStatus.RUNNING] -= len(self._waiting_inside)
        counts[StepStatus.WAITING] += len(self._waiting_inside)
        return +counts

    def indexes(self, status: str) -> list[int]:
        """Those of the items that show this status, in order."""
        found = _indexes([group for group in self._started if self._shown(group) == status])
        if status == self._unstarted:
            found |= set(range(self._count)) - _indexes(self._started)
        if status == StepStatus.WAITING:
            found |= self._waiting_inside
        elif status == StepStatus.RUNNING:
            found -= self._waiting_inside
        return sorted(index for index in found if index < self._count)

    @cached_property
    def stuck(self) -> list[int]:
        """The indexes of the items that wait or have failed, or that hold a step which does."""
        groups = [
            each for each in self._groups if self._shown(each) in (StepStatus.WAITING, StepStatus.FAILED)
        ]
        return sorted(_indexes(groups))

    @property
    def work(self) -> list[tuple[float, float]]:
        """For each node in the items, from the first start to the last end of those that asked nobody."""
        return [
            (group.first_start, group.last_end)
            for group in self._groups
            if group.first_start is not None and group.last_end is not None
        ]

    @cached_property
    def _started(self) -> list[ItemGroup]:
        # An item that a rerun has taken out of the list keeps its row, as pending.
        return [group for group in self._groups if group.is_item and group.status != StepStatus.PENDING]

    @cached_property
    def _waiting_inside(self) -> set[int]:
        inner = [each for each in self._groups if not each.is_item and each.status == StepStatus.WAITING]
        running = [each for each in self._started if inner and each.status == StepStatus.RUNNING]
        return _indexes(inner) & _indexes(running)

    def _shown(self, group: ItemGroup) -> StepStatus:
        if group.status not in tuple(StepStatus):  # The run's error says that it is corrupt.
            return self._unstarted
        status = StepStatus(group.status)
        return self._stale if self._stale and group.is_stale and status in SETTLED else status


def _indexes(groups: list[ItemGroup]) -> set[int]:
    return set().union(*(group.indexes for group in groups))
