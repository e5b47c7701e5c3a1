"""Which of a run's steps are active, and so how many more items each map may start."""

from collections import deque

from engine.core.scheduling.tree import TreeNode
from engine.core.states import StepStatus


class Workload:
    """A step is active while it is being called or waits to be. One that waits for a person is not.

    An item counts against its map's `concurrency` while any step in it is active.
    """

    def __init__(self) -> None:
        self._active: set[TreeNode] = set()
        self._with_room: dict[TreeNode, None] = {}
        """The maps that may have room for another item, the innermost last."""

    def __bool__(self) -> bool:
        return bool(self._active)

    def occupy(self, tree_node: TreeNode) -> None:
        if tree_node not in self._active:
            self._active.add(tree_node)
            self._count(tree_node, 1)

    def vacate(self, tree_node: TreeNode) -> None:
        if tree_node in self._active:
            self._active.remove(tree_node)
            self._count(tree_node, -1)

    def enqueue_items(self, container: TreeNode) -> list[TreeNode]:
        """Queues the items that have work to start. Returns the others, which can be visited at once."""
        container.backlog = deque()
        unqueued: list[TreeNode] = []
        for item in container.children:
            idle = item.step.status in (StepStatus.PENDING, StepStatus.RUNNING) and not item.active_steps
            (container.backlog if idle or item.step.state.is_stale else unqueued).append(item)
        self._with_room[container] = None
        return unqueued

    def admit(self) -> TreeNode | None:
        """The next item for which there is room."""
        while self._with_room:
            container = next(reversed(self._with_room))
            if (
                container.backlog
                and container.active_items < container.node.concurrency
                and container.is_open
            ):
                return container.backlog.popleft()
            del self._with_room[container]
        return None

    def _count(self, tree_node: TreeNode, change: int) -> None:
        while tree_node.parent is not tree_node:
            was_active, tree_node.active_steps = tree_node.active_steps > 0, tree_node.active_steps + change
            if tree_node.index is not None and was_active != (tree_node.active_steps > 0):
                tree_node.parent.active_items += change
                if change < 0 and tree_node.parent.backlog:
                    self._with_room[tree_node.parent] = None
            tree_node = tree_node.parent
