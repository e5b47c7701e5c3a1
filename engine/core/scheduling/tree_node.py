"""One step in a run's tree, and the ways from it to the steps around it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from engine.core.definition.plan import NodePlan, Plan, ToolUse
from engine.core.scheduling.container_rules import ContainerKind
from engine.core.scheduling.indexed_children import IndexedChildren
from engine.core.scheduling.steps import StepData
from engine.core.states import StepStatus
from engine.core.values import JsonObject

if TYPE_CHECKING:
    from engine.core.scheduling.workload import Backlog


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
