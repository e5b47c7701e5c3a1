"""A run's steps as a tree, in which maps, sub-flows and tool calls are containers of further steps."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine.core.definition.plan import NodePlan, Plan, ToolUse
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.scheduling.containers import ContainerKind, container_kind
from engine.core.scheduling.steps import RunState, StepData
from engine.core.states import ENDED, SETTLED, StepStatus
from engine.core.values import JsonObject


class TreeNode:
    """A step together with its plan node, its parent and its children in the run's tree."""

    __slots__ = (
        "active_items",
        "active_steps",
        "backlog",
        "blockers",
        "children",
        "enclosing_flow",
        "flow_input",
        "index",
        "item",
        "kind",
        "members",
        "node",
        "parent",
        "reached",
        "step",
        "unsettled",
    )

    kind: ContainerKind
    """The rules of its kind of container. It is set when the children are created."""
    flow_input: JsonObject
    """The input, if the step is a flow."""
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
        self.item = item
        self.children: list[TreeNode] = []
        self.reached = False
        """Whether the scheduler has visited it, which it does once its dependencies have settled."""
        self.active_steps = 0
        """How many steps are active in it, itself included. See `Workload`."""
        self.active_items = 0
        """How many of its items have an active step."""
        self.backlog: deque[TreeNode] | None = None
        """Its items that wait to start, because of its `concurrency`."""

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
        if self.step.state.must_ask:
            return True
        return self.node.is_gate and any(each.step.state.must_ask for each in self.containers())

    def root_causes(self) -> list[TreeNode]:
        """The innermost of the failures that failed this container."""
        return [
            cause for child in self.children if child.is_fatal for cause in child.root_causes() or [child]
        ]

    def dependencies(self) -> list[TreeNode]:
        members = self.enclosing_flow.members
        return [members[name] for name in self.node.needs]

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
    """A run with all its steps, built from its plan and from the steps that are stored."""

    def __init__(self, plan: Plan, run: RunState, stored: Iterable[StepData] = ()) -> None:
        self.plan = plan
        self.run = run
        self.by_name: dict[str, TreeNode] = {}
        self.changed: dict[str, TreeNode] = {}
        """The steps that have unsaved changes. The caller that stores them must clear this."""
        self._stored = {step.name: step for step in stored}
        status = StepStatus.CANCELLED if run.status in ENDED else StepStatus.RUNNING
        self.root = TreeNode(plan.as_node, StepData("", status, run.input), None)
        self.expand(self.root)

    def find(self, name: str) -> TreeNode:
        if name not in self.by_name:
            raise InvalidInput(Fault(("node",), unknown("step", name, self.by_name)))
        return self.by_name[name]

    def touch(self, tree_node: TreeNode) -> StepData:
        """Marks the step as changed, so that it will be stored, and returns it."""
        self.changed[tree_node.step.name] = tree_node
        return tree_node.step

    def expand(self, container: TreeNode) -> None:
        """Creates a container's children from its input. A child that was stored keeps its state."""
        self.detach(container)
        container.kind = container_kind(container.node)
        container.children = container.kind.create_children(self, container)

    def detach(self, container: TreeNode) -> None:
        """Takes a container's children out of the tree. Their state is kept for the next `expand`."""
        for tree_node in container.within():
            self._stored[tree_node.step.name] = self.by_name.pop(tree_node.step.name).step
        container.children = []

    def dismantle(self) -> None:
        """Breaks the reference cycles of a tree that is no longer needed, so that it is freed at once."""
        for tree_node in (self.root, *self.by_name.values()):
            del tree_node.parent, tree_node.enclosing_flow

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
        step = self._stored.pop(name, None) or StepData(name)
        tree_node = self.by_name[name] = TreeNode(node, step, parent, index, item)
        if step.state.is_expanded:
            self.expand(tree_node)
        return tree_node
