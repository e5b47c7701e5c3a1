"""What a step reads: whether it runs at all, and with what input."""

from typing import Any, NamedTuple

from engine.core.definition.binding import check_bind
from engine.core.definition.plan import NodePlan
from engine.core.definition.restricted_inputs import refuse_closed_inputs
from engine.core.scheduling.containers import container_kind, names_read_beside_input
from engine.core.scheduling.evaluation import condition_is_met, evaluate
from engine.core.scheduling.run_values import decision_value
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import StepStatus
from engine.core.values import JsonObject, digest, encode_object, load


class ResolvedInput(NamedTuple):
    input: str
    dependency_digest: str | None
    """A digest of whatever else decides the step's result."""


def read(tree: Tree, tree_node: TreeNode) -> ResolvedInput | None:
    """The step's input, or None if the step is to be skipped. Raises `ToolError` or `InvalidInput`."""
    node = tree_node.node
    if dictated := tree_node.parent.kind.dictated_input(tree_node):
        (text, called), beside = dictated, _read_beside(tree, tree_node)
        return ResolvedInput(text, digest([called, beside] if beside else called))
    absent = missing(tree_node)
    if absent and _is_cut_off(tree_node, absent):
        return None
    if node.when and not condition_is_met(tree, tree_node, node.when):
        return None
    text = _input_from_node(tree, tree_node)
    if is_container := node.is_container:
        text = checked_input(node, load(text))
    elif node.review and node.use and node.use.closed_inputs:  # Before a person is asked to approve it.
        refuse_closed_inputs(node.use.closed_inputs, load(text), "input")
    others = _read_beside(tree, tree_node) if is_container or node.review else []
    return ResolvedInput(text, digest([absent, others]) if absent or others else None)


def _is_cut_off(tree_node: TreeNode, absent: dict[str, str]) -> bool:
    """Whether the step is skipped because of the dependencies that have no output.

    A branch on a decision is cut off with the node that was to be decided. Otherwise a condition such as
    `action != 'reject'` would hold after an earlier rejection, because of which nobody was asked.
    """
    members = tree_node.enclosing_flow.members
    todo, seen = [(tree_node.node, absent)], set[str]()
    while todo:
        node, absent = todo.pop()
        if not node.may_skip.issuperset(absent):
            return True
        fresh = node.branches_on.intersection(absent) - seen
        seen |= fresh
        todo += [(members[name].node, missing(members[name])) for name in fresh]
    return False


def _read_beside(tree: Tree, tree_node: TreeNode) -> list[JsonObject | None]:
    """The values that the step's review rules and its children read, other than through its input."""
    names, flow = names_read_beside_input(tree_node.node), tree_node.enclosing_flow
    found = [flow.members[name].step.result for name in dict.fromkeys(names) if name in flow.members]
    owner = tree_node
    while owner.parent is not flow:
        owner = owner.parent
    found += [decision_value(tree, flow.members[name]) for name in owner.node.decisions_read]
    return [*found, flow.flow_input] if "input" in names and flow.step.name else found


def missing(tree_node: TreeNode) -> dict[str, str]:
    """The dependencies that have no output, each with the reason, such as `skipped` or `rejected`."""
    found = {}
    members = tree_node.enclosing_flow.members
    for name in tree_node.node.needs:
        step = members[name].step
        if step.status is not StepStatus.SUCCEEDED:
            found[name] = (
                "rejected" if step.error and load(step.error)["kind"] == "rejected" else step.status.value
            )
    return found


def checked_input(node: NodePlan, value: Any) -> str:
    """An input as text, once it is known to suit the node."""
    text = encode_object(value, "input")
    if node.use:
        refuse_closed_inputs(node.use.closed_inputs, value, "input")
    if node.is_container:
        container_kind(node).check_input(value)
    if node.allowed:
        check_bind(node.turn[1] if node.turn else node, value)
    if node.input_schema and (coerced := node.input_schema.coerce(value, "input")) is not value:
        return encode_object(coerced, "input")
    return text


def _input_from_node(tree: Tree, tree_node: TreeNode) -> str:
    node = tree_node.node
    if node.items:
        return encode_object({"items": evaluate(tree, tree_node, node.items)}, "input")
    if node.input:
        return encode_object(evaluate(tree, tree_node, node.input), "input")
    return tree_node.parent.kind.default_input(tree_node)
