"""One class for each kind of container: a flow, a map, a loop, an agent, and a message's tool calls.

A new kind of container is a new class here, with its entry in `_KINDS`. The base classes, which say what it
must answer, are in `engine.core.scheduling.container_rules`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.core.definition.binding import bound_values, without_bound
from engine.core.definition.plan import Kind, NodePlan
from engine.core.definition.step_path import StepPath
from engine.core.definition.tool_calls import arguments_of, calls_in
from engine.core.errors import Fault, InvalidInput
from engine.core.limits import LIMITS
from engine.core.scheduling import turns
from engine.core.scheduling.call_replies import reply_to
from engine.core.scheduling.container_rules import ContainerKind, GrowingKind, IndexedKind
from engine.core.scheduling.evaluation import checked_output, evaluate
from engine.core.scheduling.repeated_calls import was_declined_or_changed
from engine.core.scheduling.rounds import input_after, needs_another_round
from engine.core.values import JsonObject, check_size, dump, encode_object, join_items, type_name

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode
    from engine.core.scheduling.workload import Workload

_MOST_OUTPUTS = 16
"""A run's default output may be this many times the size limit of one value."""


class FlowContainer(ContainerKind):
    """A run or a sub-flow. Each node is a child, which starts when its dependencies have settled."""

    def check_input(self, value: JsonObject) -> None:
        """Any object will do, as the children come from the definition."""

    def create_children(self, tree: Tree, container: TreeNode) -> list[TreeNode]:
        path = StepPath(container.step.name)
        if isinstance(container.step.reference("input"), str):
            _ = container.flow_input  # This raises if the stored input is corrupt, before any tool gets it.
        tree.read_ahead((node, path.member(name)) for name, node in container.plan.nodes.items())
        container.members = {
            name: tree.place(node, path.member(name), container)
            for name, node in container.plan.nodes.items()
        }
        return list(container.members.values())

    def first_children(self, container: TreeNode, workload: Workload) -> list[TreeNode]:
        for child in container.children:
            child.blockers = len(child.node.needs)
        return [child for child in container.children if not child.blockers]

    def next_children(self, tree: Tree, settled: TreeNode) -> list[TreeNode]:
        ready = []
        for dependent in self.dependents(settled):
            dependent.blockers -= 1
            if not dependent.blockers:
                ready.append(dependent)
        return ready

    def dependents(self, child: TreeNode) -> list[TreeNode]:
        members = child.parent.members
        return [members[name] for name in child.parent.plan.dependents[child.node.name]]

    def tolerates_failure(self, container: NodePlan, child: NodePlan) -> bool:
        return container.flow is not None and container.flow.tolerates_failure_of(child.name)

    def default_input(self, child: TreeNode) -> str:
        """The outputs of its dependencies, merged in order, or the flow's input if it has none."""
        needs = child.node.needs
        if not needs:
            return child.parent.step.input or "{}"
        if len(needs) == 1:
            return child.parent.members[needs[0]].step.output or "{}"
        merged: JsonObject = {}
        for dependency in child.dependencies():
            merged |= dependency.step.result or {}
        return encode_object(merged, "input")

    def names_read_by_children(self, container: NodePlan) -> list[str]:
        return []

    def gather_output(self, tree: Tree, container: TreeNode) -> str:
        if container.plan.output:
            return checked_output(
                container.node, evaluate(tree, container, container.plan.output, flow=container)
            )
        leaves = (name for name, dependents in container.plan.dependents.items() if not dependents)
        results = ((name, container.members[name].step.result) for name in leaves)
        value = {name: result for name, result in results if result is not None}
        # Outputs that were each within the limits must not fail a run by being put side by side.
        if container is tree.root and len(text := dump(value)) <= _MOST_OUTPUTS * LIMITS.max_value_bytes:
            return text
        return checked_output(container.node, value)


class LoopContainer(GrowingKind):
    """Repeats one node. Each round is a child, and the container's input is the first round's."""

    def check_input(self, value: JsonObject) -> None:
        """The first round checks it, so that the node's fallback and review apply."""

    def node_for(self, container: TreeNode, index: int) -> NodePlan:
        assert container.node.each is not None
        return container.node.each

    def item_for(self, child: TreeNode) -> JsonObject:
        return child.step.input_value

    def goes_on_after(self, tree: Tree, settled: TreeNode) -> bool:
        if goes_on := needs_another_round(tree, settled):
            input_after(
                tree, settled
            )  # A fault in `next` fails the loop, where no round's fallback hides it.
        return goes_on

    def tolerates_failure(self, container: NodePlan, child: NodePlan) -> bool:
        return False

    def default_input(self, child: TreeNode) -> str:
        assert child.siblings
        for previous in self.earlier_siblings(child):
            return input_after(child.siblings.tree, previous)
        return child.parent.step.input or "{}"

    def names_read_by_children(self, container: NodePlan) -> list[str]:
        node, loop = container.each, container.loop
        assert node is not None and loop is not None
        expressions = filter(None, (loop.until, loop.next, node.fallback_output))
        return [*names_read_beside_input(node), *(name for each in expressions for name in each.names)]

    def gather_output(self, tree: Tree, container: TreeNode) -> str:
        return self.current_child(container).step.output or "{}"


class AgentContainer(GrowingKind):
    """Asks a model and runs its calls, in turns. `engine.core.scheduling.turns` has the rules."""

    def check_input(self, value: JsonObject) -> None:
        """The node's input schema has checked it."""

    def node_for(self, container: TreeNode, index: int) -> NodePlan:
        return container.node.turn[index % 2]

    def goes_on_after(self, tree: Tree, settled: TreeNode) -> bool:
        return turns.needs_another_step(settled)

    def tolerates_failure(self, container: NodePlan, child: NodePlan) -> bool:
        return False

    def dictated_input(self, child: TreeNode) -> tuple[str, str]:
        return turns.own_part(child)

    def default_input(self, child: TreeNode) -> str:
        return turns.own_part(child)[0]

    def whole_input(self, child: TreeNode) -> str:
        return turns.request_input(child)

    def names_read_by_children(self, container: NodePlan) -> list[str]:
        return names_read_beside_input(container.turn[1])

    def gather_output(self, tree: Tree, container: TreeNode) -> str:
        return checked_output(container.node, turns.agent_output(self.current_child(container)))


class _ListContainer(IndexedKind):
    """Each item of a list in its input is a child. They run in parallel, up to its `concurrency`."""

    def check_input(self, value: JsonObject) -> None:
        if (count := len(self.items_in(value))) > LIMITS.max_items:
            raise InvalidInput(
                Fault(("input",), f"It has {count:,} items, over {LIMITS.describe('max_items')}.")
            )

    def count_children(self, container: TreeNode) -> int:
        assert container.indexed
        return len(container.indexed.items)

    def item_for(self, child: TreeNode) -> Any:
        assert child.siblings and child.index is not None
        return child.siblings.items[child.index]

    def first_children(self, container: TreeNode, workload: Workload) -> list[TreeNode]:
        return workload.enqueue_items(container)

    def next_children(self, tree: Tree, settled: TreeNode) -> list[TreeNode]:
        return []  # `Workload` admits the next item when there is room for it.

    def dependents(self, child: TreeNode) -> list[TreeNode]:
        return []

    def default_input(self, child: TreeNode) -> str:
        return encode_object(child.item if isinstance(child.item, dict) else {"item": child.item}, "input")


class MapContainer(_ListContainer):
    """Runs one node on each item. The failure of any item fails the map."""

    results_follow_items = True

    def items_in(self, value: JsonObject) -> list[Any]:
        if not isinstance(items := value.get("items"), list):
            raise InvalidInput(Fault(("input", "items"), f"A map needs a list, not {type_name(items)}."))
        return items

    def node_for(self, container: TreeNode, index: int) -> NodePlan:
        assert container.node.each is not None
        return container.node.each

    def tolerates_failure(self, container: NodePlan, child: NodePlan) -> bool:
        return False

    def names_read_by_children(self, container: NodePlan) -> list[str]:
        node = container.each
        assert node is not None
        expressions = filter(None, (node.input, node.when, node.fallback_output))
        return [
            *names_read_beside_input(node),
            *(name for each in expressions for name in each.names),
            *node.needs,
        ]

    def gather_output(self, tree: Tree, container: TreeNode) -> str:
        sizes = [child.step.size_of("output") or len("null") for child in container.children]
        check_size(len('{"items":[]}') + sum(sizes) + len(sizes[1:]), "output")  # Before any is loaded.
        steps = [child.step for child in container.children]
        if not container.node.output_schema and (
            text := join_items([step.output or "null" for step in steps])
        ):
            return text
        return checked_output(container.node, {"items": [step.result for step in steps]})


class ToolCallsContainer(_ListContainer):
    """Runs each tool call of an assistant message. A failed call is reported to the model in its reply."""

    def items_in(self, value: JsonObject) -> list[Any]:
        return calls_in(value)

    def node_for(self, container: TreeNode, index: int) -> NodePlan:
        """A call of a tool that is not allowed gets a node without a tool, and fails in `dictated_input`."""
        assert container.indexed
        node, tool = container.node, container.indexed.items[index]["name"]
        return node.calls.get(tool) or NodePlan(name=f"{node.name}.{tool}", kind=Kind.TOOL, runs=tool)

    def tolerates_failure(self, container: NodePlan, child: NodePlan) -> bool:
        return True

    def dictated_input(self, child: TreeNode) -> tuple[str, str]:
        return arguments_of(child.item, child.parent.node, _bound_for(child)), child.item["name"]

    def item_in_expressions(self, child: TreeNode) -> JsonObject:
        """Its arguments are those that the tool gets, converted or edited, but for the bound ones."""
        item: JsonObject = child.item
        if child.step.input is None:
            return item
        return item | {"arguments": without_bound(child.step.input_value, _bound_for(child))}

    def must_ask(self, child: TreeNode) -> bool:
        return was_declined_or_changed(child)

    def names_read_by_children(self, container: NodePlan) -> list[str]:
        return [name for node in container.calls.values() for name in names_read_beside_input(node)]

    def gather_output(self, tree: Tree, container: TreeNode) -> str:
        replies = [reply_to(child, _bound_for(child)) for child in container.children]
        return checked_output(container.node, {"messages": replies})


_KINDS: dict[Kind, ContainerKind] = {
    Kind.FLOW: FlowContainer(),
    Kind.MAP: MapContainer(),
    Kind.LOOP: LoopContainer(),
    Kind.AGENT: AgentContainer(),
    Kind.CALLS: ToolCallsContainer(),
}


def container_kind(node: NodePlan) -> ContainerKind:
    """The rules for a node that is not a plain tool."""
    return _KINDS[node.kind]


def names_read_beside_input(node: NodePlan) -> list[str]:
    """The names that a node's review rules and its children read. Their order is part of a stored digest."""
    rules = (node.review.before, node.review.when, *node.review.routing.values()) if node.review else ()
    names = [name for rule in rules if rule for name in rule.names]
    return names + container_kind(node).names_read_by_children(node) if node.is_container else names


def _bound_for(call: TreeNode) -> JsonObject:
    calls = call.parent
    return (
        bound_values(calls.node, calls.step.input_value, call.item["name"]) if calls.node.takes_bind else {}
    )
