"""The times at which the scheduler must visit a run's steps again, even if nothing else happens."""

import heapq
from itertools import count

from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.scheduling.workload import Backlog
from engine.core.states import StepStatus


class Timers:
    """No timer is ever cancelled. One that no longer applies is dropped when it becomes the earliest."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._steps: list[tuple[float, str]] = []
        self._blocks: list[tuple[float, int, TreeNode, Backlog, int]] = []
        """Deadlines of items that are not in memory: a time, a tie-breaker, a map, its backlog, a block."""
        self._tie_breaker = count()

    def add_step(self, name: str, wake_at: float) -> None:
        heapq.heappush(self._steps, (wake_at, name))

    def add_backlog(self, container: TreeNode, backlog: Backlog, now: float) -> list[TreeNode]:
        """Adds the deadlines of a map's items, and returns the items to visit for those that have passed."""
        due = []
        for block, at in backlog.deadlines().items():
            if at <= now:
                due += self._take_block(container, backlog, block)
            else:
                heapq.heappush(self._blocks, (at, next(self._tie_breaker), container, backlog, block))
        return due

    def pop_due(self, now: float) -> list[TreeNode]:
        due = []
        while self._steps and self._steps[0][0] <= now:
            if tree_node := self._owner(*heapq.heappop(self._steps)):
                due.append(tree_node)
        while self._blocks and self._blocks[0][0] <= now:
            due += self._take_block(*heapq.heappop(self._blocks)[2:])
        return due

    def next_due(self) -> float | None:
        while self._steps and not self._owner(*self._steps[0]):
            heapq.heappop(self._steps)
        while self._blocks and not self._is_current(*self._blocks[0][2:4]):
            heapq.heappop(self._blocks)
        if not self._blocks:
            return self._steps[0][0] if self._steps else None
        return min(timers[0][0] for timers in (self._steps, self._blocks) if timers)

    def _owner(self, wake_at: float, name: str) -> TreeNode | None:
        tree_node = self._tree.by_name.get(name)
        return (
            tree_node
            if tree_node
            and tree_node.step.wake_at == wake_at
            and tree_node.step.status is not StepStatus.CANCELLED
            else None
        )

    def _is_current(self, container: TreeNode, backlog: Backlog) -> bool:
        """Whether the map is still going through this backlog."""
        in_tree = self._tree.by_name.get(container.step.name) is container
        return in_tree and container.is_open and container.backlog is backlog

    def _take_block(self, container: TreeNode, backlog: Backlog, block: int) -> list[TreeNode]:
        items = backlog.take_waiting(block) if self._is_current(container, backlog) else []
        if items:
            # The task whose deadline this was may have been decided. The commit then finds the block's next.
            self._tree.touch(items[0])
        return items
