"""Which of a run's steps are at work, and so how many more items each map may start."""

from collections import deque

from engine.core.scheduling.tree import TreeNode
from engine.core.states import StepStatus


class Workload:
    """A step is at work while it is being called or waits to be. One that waits for a person is not.

    An item takes one of its map's places while any step in it is at work.
    """

    def __init__(self) -> None:
        self._at_work: set[TreeNode] = set()
        self._roomy: dict[TreeNode, None] = {}
        """The maps that may have room for another item, the innermost last."""

    def __bool__(self) -> bool:
        return bool(self._at_work)

    def occupy(self, tree_node: TreeNode) -> None:
        if tree_node not in self._at_work:
            self._at_work.add(tree_node)
            self._count(tree_node, 1)

    def vacate(self, tree_node: TreeNode) -> None:
        if tree_node in self._at_work:
            self._at_work.remove(tree_node)
            self._count(tree_node, -1)

    def line_up(self, container: TreeNode) -> list[TreeNode]:
        """Puts a container's items in line. Returns those that need no place, to be visited at once."""
        container.backlog = deque()
        placeless: list[TreeNode] = []
        for item in container.children:
            idle = item.step.status in (StepStatus.PENDING, StepStatus.RUNNING) and not item.busy
            (container.backlog if idle or item.step.state.is_stale else placeless).append(item)
        self._roomy[container] = None
        return placeless

    def admit(self) -> TreeNode | None:
        """The next item for which there is room."""
        while self._roomy:
            container = next(reversed(self._roomy))
            if container.backlog and container.taken < container.node.concurrency and container.is_open:
                return container.backlog.popleft()
            del self._roomy[container]
        return None

    def _count(self, tree_node: TreeNode, change: int) -> None:
        while tree_node.parent is not tree_node:
            was_busy, tree_node.busy = tree_node.busy > 0, tree_node.busy + change
            if tree_node.index is not None and was_busy != (tree_node.busy > 0):
                tree_node.parent.taken += change
                if change < 0 and tree_node.parent.backlog:
                    self._roomy[tree_node.parent] = None
            tree_node = tree_node.parent
