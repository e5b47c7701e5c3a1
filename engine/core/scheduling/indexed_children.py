"""The children `name[0]`, `name[1]`… of one container, of which only some need be in memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from engine.core.definition.step_path import StepPath
from engine.core.scheduling.progress import Mark, Progress, marked, standing_of
from engine.core.scheduling.stored import StoredValue
from engine.core.values import load

if TYPE_CHECKING:
    from engine.core.scheduling.container_rules import IndexedKind
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode


class IndexedChildren:
    """Without `progress` all children are loaded. With it, a child is loaded when it is first asked for."""

    __slots__ = ("_all", "_items", "container", "count", "input", "kind", "loaded", "progress", "tree")

    def __init__(self, tree: Tree, container: TreeNode, kind: IndexedKind, progress: Progress | None) -> None:
        self.tree, self.container, self.kind, self.progress = tree, container, kind, progress
        self.input = container.step.reference("input")
        """The input from which the children were made, which the container may have replaced since."""
        self.count = len(progress.marks) if progress else 0
        self.loaded: dict[int, TreeNode] = {}
        self._all: list[TreeNode] | None = None
        self._items: list[Any] | None = None

    @property
    def items(self) -> list[Any]:
        if self._items is None:
            given = self.input.parsed() if isinstance(self.input, StoredValue) else load(self.input or "{}")
            self._items = self.kind.items_in(given)
        return self._items

    def all(self) -> list[TreeNode]:
        if self._all is None:
            self._all = self.at(range(self.count))
        return self._all

    def at(self, indexes: Iterable[int]) -> list[TreeNode]:
        """These children. Those that are not in memory are read together."""
        wanted, container, path = list(indexes), self.container, StepPath(self.container.step.name)
        missing = {
            index: (self.kind.node_for(container, index), path.item(index))
            for index in wanted
            if index not in self.loaded and 0 <= index < self.count
        }
        self.tree.read_ahead(missing.values())
        for index, (node, name) in missing.items():
            child = self.loaded[index] = self.tree.place(node, name, container, index)
            child.siblings = self
        return [self.loaded[index] for index in wanted]

    def resize(self, count: int) -> None:
        """The caller loads the children that this adds, and has taken out those that it drops."""
        if self.progress:
            marks = self.progress.marks
            marks[count:] = bytes([Mark.QUEUED]) * (count - len(marks))
        self.count, self._all = count, None

    def marks(self) -> bytearray:
        """A copy of the children's marks. Those of loaded children may be out of date."""
        return self.progress.marks.copy() if self.progress else bytearray([Mark.QUEUED]) * self.count

    def load_marked(self, mark: Mark) -> list[TreeNode]:
        return self.at(marked(self.progress.marks, mark)) if self.progress else []

    def first_unfinished(self) -> int:
        marks = self.marks()
        for index, child in self.loaded.items():
            marks[index] = standing_of(child).mark
        return len(marks) - len(marks.lstrip(bytes([Mark.DONE])))

    def summarize(self, changed: Iterable[int]) -> Progress:
        if self.progress is None:
            self.progress, changed = Progress(self.marks(), {}), range(self.count)
        self.progress.update(changed, self.loaded)
        return self.progress

    def unload_idle(self) -> list[TreeNode]:
        """Drops and returns the children that the scheduler has no use for. All must have been stored."""
        if self.progress is None:
            return []
        idle = [index for index, child in self.loaded.items() if _is_idle(child)]
        self._all = None
        return [self.loaded.pop(index) for index in idle]

    def forget_input(self) -> None:
        self.input, self._items = self.container.step.reference("input"), None


def _is_idle(child: TreeNode) -> bool:
    mark, deadline = standing_of(child)
    if child.active_steps or mark in (Mark.CALLING, Mark.FAILED):
        return False
    return not child.reached or (mark in (Mark.DONE, Mark.WAITING) and deadline is None)
