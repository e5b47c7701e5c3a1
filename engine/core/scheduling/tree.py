"""A run's steps as a tree, in which maps, sub-flows and tool calls are containers of further steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, zip_longest
from typing import TYPE_CHECKING, Any

from engine.core.definition.plan import NodePlan, Plan, ToolUse
from engine.core.definition.step_path import StepPath
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.scheduling.containers import ContainerKind, IndexedKind, container_kind
from engine.core.scheduling.indexed_children import IndexedChildren
from engine.core.scheduling.progress import BLOCK, Mark, Progress, needs_summary
from engine.core.scheduling.steps import RunState, StepData
from engine.core.scheduling.stored import StepSource
from engine.core.states import ENDED, SETTLED, StepStatus
from engine.core.values import JsonObject

if TYPE_CHECKING:
    from engine.core.scheduling.workload import Backlog

STEP_SIZE = 500
"""About how many bytes a step takes in memory, without its values."""


class TreeNode:
    """A step together with its plan node, its parent and its children in the run's tree."""

    __slots__ = (
        "_children",
        "_item",
        "active_items",
        "active_steps",
        "backlog",
        "blockers",
        "enclosing_flow",
        "index",
        "indexed",
        "kind",
        "members",
        "node",
        "once_calls",
        "parent",
        "reached",
        "siblings",
        "step",
        "unsettled",
    )

    kind: ContainerKind
    """The rules of its kind of container. It is set when the children are created."""
    members: dict[str, TreeNode]
    """The children by node name, if the step is a flow."""

    # The scheduler's counts, which it sets as it enters a container.
    blockers: int
    """How many of its dependencies have not settled."""
    unsettled: int
    """How many of its children have not settled."""

    def __init__(
        self,
        node: NodePlan,
        step: StepData,
        parent: TreeNode | None,
        index: int | None = None,
        item: Any = None,
    ) -> None:
        self.node = node
        self.step = step
        self.parent: TreeNode = parent or self
        self.enclosing_flow: TreeNode = self.parent if index is None else self.parent.enclosing_flow
        """The flow whose names the step's expressions see."""
        self.index = index
        self._item = item
        self._children: list[TreeNode] = []
        self.indexed: IndexedChildren | None = None
        """Its children, if it is an expanded container of an `IndexedKind`."""
        self.siblings: IndexedChildren | None = None
        """The children among which it was made, if its container is of an `IndexedKind`."""
        self.reached = False
        """Whether the scheduler has visited it, which it does once its dependencies have settled."""
        self.active_steps = 0
        """How many steps are active in it, itself included. See `Workload`."""
        self.active_items = 0
        """How many of its items have an active step."""
        self.backlog: Backlog | None = None
        """Its items that wait to start, because of its `concurrency`."""
        self.once_calls: defaultdict[str, dict[str, None]] | None = None
        """Of an agent's turn: the names of the `once` steps so far, by digest. See `repeated_calls`."""

    @property
    def children(self) -> list[TreeNode]:
        """All its children. For a large container this loads them, which a frequent action must avoid."""
        return self.indexed.all() if self.indexed else self._children

    @children.setter
    def children(self, children: list[TreeNode]) -> None:
        self._children, self.indexed = children, None

    @property
    def child_count(self) -> int:
        return self.indexed.count if self.indexed else len(self._children)

    def child(self, index: int) -> TreeNode:
        return self.children_at([index])[0]

    def children_at(self, indexes: Iterable[int]) -> list[TreeNode]:
        return self.indexed.at(indexes) if self.indexed else [self._children[index] for index in indexes]

    def first_unfinished(self) -> int:
        """The index of the first child that is unsettled, stale or fatal, or else the number of children."""
        assert self.indexed
        return self.indexed.first_unfinished()

    @property
    def item(self) -> Any:
        return self.siblings.kind.item_for(self) if self.siblings else self._item

    @property
    def flow_input(self) -> JsonObject:
        """The input, if the step is a flow."""
        return self.step.input_value

    @property
    def use(self) -> ToolUse | None:
        """The tool to call now. None for a container."""
        return self.node.fallback_use if self.step.state.uses_fallback else self.node.use

    @property
    def plan(self) -> Plan:
        """The plan of a step that is a flow."""
        assert self.node.flow is not None
        return self.node.flow

    @property
    def is_open(self) -> bool:
        """Whether it is a running container, whose children may therefore be scheduled."""
        return self.step.status is StepStatus.RUNNING and self.use is None

    @property
    def is_fatal(self) -> bool:
        """Whether it has failed in a way that fails its container too."""
        if self.step.status is not StepStatus.FAILED:
            return False
        return not self.parent.kind.tolerates_failure(self.parent.node, self.node)

    @property
    def must_ask(self) -> bool:
        """Whether its review applies whatever its conditions say. A gate inherits this from a container."""
        if self.step.state.must_ask or self.step.state.repeats or self.parent.kind.must_ask(self):
            return True
        return self.node.is_gate and any(each.step.state.must_ask for each in self.containers())

    def root_causes(self) -> list[TreeNode]:
        """The innermost of the failures that failed this container."""
        return [
            cause for child in self.children if child.is_fatal for cause in child.root_causes() or [child]
        ]

    def dependencies(self) -> list[TreeNode]:
        members = self.enclosing_flow.members
        return [members[name] for name in self.node.needs] + self.parent.kind.earlier_siblings(self)

    def dependents(self) -> list[TreeNode]:
        return self.parent.kind.dependents(self)

    def containers(self) -> Iterator[TreeNode]:
        """The containers around this step, innermost first. The run itself is not among them."""
        tree_node = self.parent
        while tree_node.parent is not tree_node:
            yield tree_node
            tree_node = tree_node.parent

    def within(self) -> Iterator[TreeNode]:
        """Every step inside this one, at any depth. A container comes before its children."""
        for child in self.children:
            yield child
            yield from child.within()

    def loaded_within(self) -> Iterator[TreeNode]:
        """The steps inside this one that are in memory."""
        for child in self.indexed.loaded.values() if self.indexed else self._children:
            yield child
            yield from child.loaded_within()

    def downstream(self) -> list[TreeNode]:
        """The steps that depend on it or on one of its containers, however indirectly."""
        return self._reachable(TreeNode.dependents)

    def upstream(self) -> list[TreeNode]:
        """The steps that it or one of its containers depends on, however indirectly."""
        return self._reachable(TreeNode.dependencies)

    def _reachable(self, neighbours: Callable[[TreeNode], list[TreeNode]]) -> list[TreeNode]:
        found: dict[TreeNode, None] = {}
        todo = [self, *self.containers()]
        while todo:
            fresh = [each for each in neighbours(todo.pop()) if each not in found]
            found |= dict.fromkeys(fresh)
            todo += fresh
        return list(found)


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
