"""A run's steps as a tree, in which maps, sub-flows and tool calls are containers of further steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, zip_longest
from typing import Any

from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.step_path import StepPath
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.scheduling.container_rules import IndexedKind
from engine.core.scheduling.containers import container_kind
from engine.core.scheduling.indexed_children import IndexedChildren
from engine.core.scheduling.progress import BLOCK, Mark, Progress, needs_summary
from engine.core.scheduling.steps import RunState, StepData
from engine.core.scheduling.stored import StepSource
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import ENDED, SETTLED, StepStatus
from engine.core.values import JsonObject

STEP_SIZE = 500
"""About how many bytes a step takes in memory, without its values."""


class Tree:
    """A run and its steps, built from its plan and from the steps that are stored.

    Without a `source`, `stored` is all of those steps. With one, the tree reads the others when they are
    needed. Its users see no difference, except that `by_name` has only the steps that are in memory.
    """

    def __init__(
        self,
        plan: Plan,
        run: RunState,
        stored: Iterable[StepData] = (),
        source: StepSource | None = None,
        *,
        has_all_rows: bool = True,
    ) -> None:
        self.plan = plan
        self.run = run
        self.source = source
        self.by_name: dict[str, TreeNode] = {}
        self.changed: dict[str, TreeNode] = {}
        """The steps that have unsaved changes. See `engine.core.scheduling.storing`."""
        self.summarized: dict[TreeNode, IndexedChildren] = {}
        """The containers in memory that keep a summary of their children."""
        self.decision_values: dict[tuple[str, int], JsonObject | None] = {}
        """The cache of `run_values.decision_value`."""
        self.has_all_rows = has_all_rows or source is None
        """Whether a step that is not in memory is certain to have no row."""
        self.held_size = 0
        """About how many bytes `storing.forget_stored` would free, apart from the source's cache."""
        self._stored: dict[str, StepData] = {}
        """The steps that have been read, and are not in the tree."""
        self._keep(stored)
        root = StepData("", StepStatus.CANCELLED if run.status in ENDED else StepStatus.RUNNING)
        if isinstance(run.input, str):
            root.input = run.input
        else:
            root.leave_stored(run.input)
        self.root = TreeNode(plan.as_node, root, None)
        self.expand(self.root)

    def get(self, name: str) -> TreeNode | None:
        if name not in self.by_name:
            self.load([name])
        return self.by_name.get(name)

    def find(self, name: str) -> TreeNode:
        if (tree_node := self.get(name)) is None:
            raise InvalidInput(Fault(("node",), unknown("step", name, self.by_name)))
        return tree_node

    def load(self, names: Iterable[str]) -> None:
        """Brings those of these steps that exist into `by_name`. It reads once for each container."""
        paths = [StepPath(name).with_containers() for name in names if name not in self.by_name]
        for level in zip_longest(*map(pairwise, paths)):
            wanted: dict[IndexedChildren, list[int]] = defaultdict(list)
            for outer, inner in filter(None, level):
                container, index = self.by_name.get(outer), StepPath(inner).index
                if container and container.indexed and index is not None and index < container.child_count:
                    wanted[container.indexed].append(index)
            for children, indexes in wanted.items():
                children.at(indexes)

    def load_calls(self) -> None:
        """Brings every step that may be stored in the middle of a call into `by_name`."""
        seen: set[TreeNode] = set()
        while fresh := [container for container in self.summarized if container not in seen]:
            seen.update(fresh)
            for container in fresh:
                self.summarized[container].load_marked(Mark.CALLING)

    def touch(self, tree_node: TreeNode) -> StepData:
        """Marks the step as changed, so that it will be stored, and returns it."""
        self.changed[tree_node.step.name] = tree_node
        return tree_node.step

    def expand(self, container: TreeNode) -> None:
        """Creates a container's children from its input. A child that was stored keeps its state."""
        self.detach(container)
        self._create_children(container)

    def add_child(self, container: TreeNode) -> TreeNode:
        """Gives a container of an `IndexedKind` one more child, which keeps its state if it was stored."""
        assert container.indexed
        count = container.child_count
        self._resize(container.indexed, count + 1)
        self.touch(container)
        return container.child(count)

    def truncate(self, container: TreeNode, count: int) -> None:
        """Takes all but the first `count` children of an `IndexedKind` out of the tree, as `detach` does."""
        assert container.indexed
        loaded = container.indexed.loaded
        for child in [loaded.pop(index) for index in list(loaded) if index >= count]:
            self._take_out([child, *child.loaded_within()])
        self._resize(container.indexed, count)
        self.touch(container)

    def detach(self, container: TreeNode) -> None:
        """Takes a container's children out of the tree. Their state is kept for the next `expand`."""
        self._take_out(container.loaded_within())
        self._drop_summary(container)
        container.children = []

    def unload(self, tree_nodes: Iterable[TreeNode]) -> None:
        """Drops from memory these stored steps, those inside them, and the steps that are not in the tree."""
        for tree_node in [each for outer in tree_nodes for each in (outer, *outer.loaded_within())]:
            del self.by_name[tree_node.step.name]
            self.summarized.pop(tree_node, None)
            tree_node.children, tree_node.members = [], {}  # This breaks their reference cycles.
            self.has_all_rows = False
        if self._stored:
            self._stored, self.has_all_rows = {}, False

    def dismantle(self) -> None:
        """Breaks the reference cycles of a tree that is no longer needed, so that it is freed at once."""
        for tree_node in (self.root, *self.by_name.values()):
            del tree_node.parent, tree_node.enclosing_flow
            tree_node.indexed = tree_node.siblings = tree_node.backlog = None
        self.summarized.clear()

    def live(self, container: TreeNode | None = None) -> Iterator[TreeNode]:
        """The steps of the run and of its open containers. The caller may open one as it is yielded."""
        for child in (container or self.root).children:
            yield child
            if child.is_open:
                yield from self.live(child)

    def frontier(self) -> list[TreeNode]:
        """The steps that a worker may have started without having stored that yet."""
        return [
            tree_node
            for tree_node in self.live()
            if tree_node.step.status is StepStatus.PENDING
            and tree_node.use
            and all(each.step.status in SETTLED for each in tree_node.dependencies())
        ]

    def place(
        self, node: NodePlan, name: str, parent: TreeNode, index: int | None = None, item: Any = None
    ) -> TreeNode:
        """Adds a child to the tree, with its stored step and its own children if it has any."""
        if not self.has_all_rows and name not in self._stored:
            path, later = StepPath(parent.step.name), () if index is None else range(index, index + BLOCK)
            self._read([name, *map(path.item, later)])
        step = self._stored.pop(name, None) or StepData(name)
        tree_node = self.by_name[name] = TreeNode(node, step, parent, index, item)
        if step.state.is_expanded:
            self._create_children(tree_node)
        return tree_node

    def read_ahead(self, children: Iterable[tuple[NodePlan, str]]) -> None:
        """Reads the rows of these children, and of the members of those that are sub-flows, for `place`."""
        if not self.has_all_rows:
            self._read(
                each
                for node, name in children
                for each in (name, *map(StepPath(name).member, node.flow.nodes if node.flow else ()))
            )

    def _read(self, names: Iterable[str]) -> None:
        assert self.source
        if wanted := [name for name in names if name not in self._stored and name not in self.by_name]:
            self._keep(self.source.read_steps(wanted))
            self._stored |= {name: StepData(name) for name in wanted if name not in self._stored}

    def _keep(self, steps: Iterable[StepData]) -> None:
        for step in steps:
            self._stored[step.name] = step
            self.held_size += STEP_SIZE + step.loaded_size()

    def _create_children(self, container: TreeNode) -> None:
        kind = container.kind = container_kind(container.node)
        if not isinstance(kind, IndexedKind):
            container.children = kind.create_children(self, container)
            return
        stored = container.step.state.progress
        children = container.indexed = IndexedChildren(
            self, container, kind, stored and Progress.decode(stored)
        )
        if stored:
            self.summarized[container] = children
        else:
            self._resize(children, kind.count_children(container))
        if not (stored and self.source):
            children.all()

    def _resize(self, children: IndexedChildren, count: int) -> None:
        if needs_summary(children.container.node, count):
            self.summarized[children.container] = children
            self.held_size += STEP_SIZE * max(count - children.count, 0)
        children.resize(count)

    def _take_out(self, tree_nodes: Iterable[TreeNode]) -> None:
        for tree_node in tree_nodes:
            self._stored[tree_node.step.name] = self.by_name.pop(tree_node.step.name).step
            self._drop_summary(tree_node)

    def _drop_summary(self, container: TreeNode) -> None:
        """A container that is expanded with no summary loads all its children, and makes a new one."""
        if self.summarized.pop(container, None) or container.step.state.progress:
            self.touch(container).state.progress = None
