"""Which of a run's steps are active, and so how many more items each map may start."""

from itertools import islice

from engine.core.scheduling.indexed_children import IndexedChildren
from engine.core.scheduling.progress import BLOCK, Mark, marked, waiting_in
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import StepStatus

_TAKEN = 0
"""In a backlog's marks: the scheduler has been given this item."""


class Backlog:
    """The items of a map that the scheduler has yet to visit. They need not be in memory."""

    def __init__(self, items: IndexedChildren, marks: bytearray) -> None:
        self._items, self._marks = items, marks
        self._next = marks.find(Mark.QUEUED)

    def __bool__(self) -> bool:
        """Whether an item waits for room."""
        return self._next >= 0

    def take_next(self) -> TreeNode:
        index, items = self._next, self._items
        if index not in items.loaded:
            items.at(
                islice(marked(self._marks, Mark.QUEUED, index), min(items.container.node.concurrency, BLOCK))
            )
        self._marks[index] = _TAKEN
        self._next = self._marks.find(Mark.QUEUED, index)
        return items.loaded[index]

    def deadlines(self) -> dict[int, float]:
        """When to call `take_waiting`, by block."""
        stored = self._items.progress.deadlines if self._items.progress else {}
        return {block: at for block, at in stored.items() if next(waiting_in(self._marks, block), -1) >= 0}

    def take_waiting(self, block: int) -> list[TreeNode]:
        """The items of a block that wait for a person or for an event."""
        indexes = list(waiting_in(self._marks, block))
        for index in indexes:
            self._marks[index] = _TAKEN
        return self._items.at(indexes)

    def awaits_event(self) -> bool:
        return Mark.EVENT in self._marks


class Workload:
    """A step is active while it is being called or waits to be. One that waits for a person or an event
    is not.

    An item counts against its map's `concurrency` while any step in it is active.
    """

    def __init__(self) -> None:
        self._active: set[TreeNode] = set()
        self._awaiting_events: set[TreeNode] = set()
        self._maps_awaiting_events: set[TreeNode] = set()
        """The maps that were entered with items which wait for an event and are not in memory."""
        self._with_room: dict[TreeNode, None] = {}
        """The maps that may have room for another item, the innermost last."""

    def __bool__(self) -> bool:
        """Whether the run can move without a person."""
        if self._active or self._awaiting_events:
            return True
        return bool(self._maps_awaiting_events) and any(
            each.is_open and each.backlog is not None and each.backlog.awaits_event()
            for each in self._maps_awaiting_events
        )

    def await_event(self, tree_node: TreeNode) -> None:
        self._awaiting_events.add(tree_node)

    def occupy(self, tree_node: TreeNode) -> None:
        if tree_node not in self._active:
            self._active.add(tree_node)
            self._count(tree_node, 1)

    def vacate(self, tree_node: TreeNode) -> None:
        if self._awaiting_events:
            self._awaiting_events.discard(tree_node)
        if tree_node in self._active:
            self._active.remove(tree_node)
            self._count(tree_node, -1)

    def enqueue_items(self, container: TreeNode) -> list[TreeNode]:
        """Queues the items that have work to start, and returns those that can be visited at once.

        An item that is not in memory, and is done or waits for a person or an event, needs no visit.
        """
        items = container.indexed
        assert items is not None
        items.load_marked(Mark.FAILED)
        items.load_marked(Mark.CALLING)
        marks, unqueued = items.marks(), []
        for index, item in sorted(items.loaded.items()):
            idle = item.step.status in (StepStatus.PENDING, StepStatus.RUNNING) and not item.active_steps
            if idle or item.step.state.is_stale:
                marks[index] = Mark.QUEUED
            else:
                marks[index] = _TAKEN
                unqueued.append(item)
        container.unsettled -= marks.count(Mark.DONE)
        container.backlog = Backlog(items, marks)
        if container.backlog.awaits_event():
            self._maps_awaiting_events.add(container)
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
                return container.backlog.take_next()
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
