"""Makes a step with a large input wait to begin, until its worker has room in memory for that input."""

from collections import deque
from typing import Protocol

from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import StepStatus

LARGE_INPUT = 16 * 1024
"""A step with a shorter input never waits for room, and takes none."""


class Room(Protocol):
    """One run's view of its worker's memory."""

    def has_room(self, size: int) -> bool: ...

    def take(self, size: int) -> None: ...


class RoomQueue:
    """The steps of one run that wait for room, in the order in which they came. They hold no new input."""

    __slots__ = ("_by_container", "_called", "_room", "_waiting")

    def __init__(self, room: Room | None) -> None:
        self._room = room
        self._waiting: deque[tuple[TreeNode, int]] = deque()
        self._by_container: dict[TreeNode, int] = {}
        """How many of each container's children wait."""
        self._called: TreeNode | None = None

    @property
    def wanted(self) -> int:
        """How much room the first step waits for, or 0."""
        return self._waiting[0][1] if self._waiting else 0

    def queues_behind_others(self, tree_node: TreeNode) -> bool:
        """Queues a step, before its input is worked out, if an earlier item or a step like it waits.

        Items must get their inputs in order: an agent's call is compared with the inputs of the calls before
        it, to find a repeat. For a step of the same node, this spares making an input only to drop it.
        """
        if not self._waiting or tree_node is self._called:
            return False
        last, size = self._waiting[-1]
        follows_item = tree_node.index is not None and tree_node.parent in self._by_container
        if follows_item or last.node is tree_node.node:
            self._add(tree_node, size)
            return True
        return False

    def admits(self, tree_node: TreeNode, size: int) -> bool:
        """Takes room for an input of this size, or else queues the step."""
        if size <= LARGE_INPUT or self._room is None:
            return True
        if self._room.has_room(size):
            self._room.take(size)
            return True
        self._add(tree_node, size)
        return False

    def call_next(self) -> TreeNode | None:
        """The first step, if there is room for it now or it is no longer to begin.

        Call it only when the scheduler has visited every other step, the last one that it gave included.
        """
        self._called = None
        if not self._waiting or self._room is None:
            return None
        tree_node, size = self._waiting[0]
        goes_on = tree_node.parent.is_open and tree_node.step.status is StepStatus.PENDING
        if goes_on and not self._room.has_room(size):
            return None
        self._called = self._waiting.popleft()[0]
        if left := self._by_container.pop(tree_node.parent) - 1:
            self._by_container[tree_node.parent] = left
        return tree_node

    def _add(self, tree_node: TreeNode, size: int) -> None:
        (self._waiting.appendleft if tree_node is self._called else self._waiting.append)((tree_node, size))
        self._by_container[tree_node.parent] = self._by_container.get(tree_node.parent, 0) + 1
