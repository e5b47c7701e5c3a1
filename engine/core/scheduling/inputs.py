"""What a step reads: whether it runs at all, its input, and the output of a step that holds others."""

from typing import Any, NamedTuple

from engine.core.definition.plan import Kind, NodePlan
from engine.core.definition.restricted_inputs import refuse_closed_inputs
from engine.core.definition.tool_calls import arguments_of, calls_in, reply_to
from engine.core.errors import Fault, InvalidInput, ToolError
from engine.core.expressions.comparisons import not_text
from engine.core.expressions.compiler import Expression
from engine.core.limits import LIMITS
from engine.core.scheduling.tree import Tree, TreeNode
from engine.core.states import StepStatus
from engine.core.values import JsonObject, digest, dump, encode_object, load, type_name

_MOST_OUTPUTS = 16


class ResolvedInput(NamedTuple):
    input: str
    dependency_digest: str | None
    """A digest of whatever else decides the step's result."""


def evaluate(
    tree: Tree, tree_node: TreeNode, expression: Expression, frame: TreeNode | None = None, **more: Any
) -> Any:
    frame = frame or tree_node.frame
    scope = {}
    for name in expression.names:
        if name in frame.members:
            scope[name] = frame.members[name].step.result
        elif name == "input":
            scope[name] = frame.given
        elif name == "run":
            run = tree.run
            scope[name] = {
                "id": run.id,
                "flow": tree.plan.name,
                "version": run.version,
                "user_id": run.user_id,
            }
        else:
            scope[name] = more[name] if name in more else getattr(tree_node, name)
    return expression.evaluate(scope)


def holds(tree: Tree, tree_node: TreeNode, expression: Expression, **more: Any) -> bool:
    """Whether a condition is met. Raises `ToolError` as `evaluate` does, and also if it gives text."""
    value = evaluate(tree, tree_node, expression, **more)
    try:
        return bool(not_text(value))
    except TypeError as error:
        raise ToolError(str(error), retryable=False, kind="expression") from None


def read(tree: Tree, tree_node: TreeNode) -> ResolvedInput | None:
    """None if the step is to be skipped. Raises `ToolError` or `InvalidInput` if it cannot be worked out."""
    node = tree_node.node
    if tree_node.parent.node.kind is Kind.CALLS:
        name, beside = tree_node.item["name"], _read_beside(tree_node)
        return ResolvedInput(
            arguments_of(tree_node.item, tree_node.parent.node), digest([name, beside] if beside else name)
        )
    absent = missing(tree_node)
    if absent and not node.may_skip.issuperset(absent):
        return None
    if node.when and not holds(tree, tree_node, node.when):
        return None
    text = _mapped(tree, tree_node)
    if node.kind is not Kind.TOOL:
        text = checked_input(node, load(text))
    elif node.review and node.use and node.use.closed_inputs:  # Before a person is asked to approve it.
        refuse_closed_inputs(node.use.closed_inputs, load(text), "input")
    others = _read_beside(tree_node) if node.each or node.review or node.calls else []
    return ResolvedInput(text, digest([absent, others]) if absent or others else None)


def _read_beside(tree_node: TreeNode) -> list[JsonObject | None]:
    """What a review's rules read, or a map's items for themselves."""
    node, frame = tree_node.node.each or tree_node.node, tree_node.frame
    reviews = [each.review for each in (node, *node.calls.values()) if each.review]
    expressions = [rule for review in reviews for rule in (review.before, review.when)]
    if tree_node.node.each:
        expressions += [node.input, node.when, node.fallback_output]
    names = [name for each in expressions if each for name in each.names]
    names += node.needs if tree_node.node.each else ()
    found = [frame.members[name].step.result for name in dict.fromkeys(names) if name in frame.members]
    return [*found, frame.given] if "input" in names and frame.step.name else found


def missing(tree_node: TreeNode) -> dict[str, str]:
    found = {}
    members = tree_node.frame.members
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
    if node.kind in (Kind.MAP, Kind.CALLS):
        items = value.get("items") if node.kind is Kind.MAP else calls_in(value)
        if not isinstance(items, list):
            raise InvalidInput(Fault(("input", "items"), f"A map needs a list, not {type_name(items)}."))
        if len(items) > LIMITS.max_items:
            raise InvalidInput(
                Fault(("input",), f"It has {len(items):,} items, over {LIMITS.describe('max_items')}.")
            )
    if node.input_schema and (coerced := node.input_schema.coerce(value, "input")) is not value:
        return encode_object(coerced, "input")
    return text


def checked_output(node: NodePlan, value: Any) -> str:
    text = encode_object(value, "output")
    if node.output_schema:
        node.output_schema.check(load(text), "output")
    return text


def gathered_output(tree: Tree, container: TreeNode) -> str:
    """The output of a container whose children have all settled."""
    value: Any
    if container.node.kind is Kind.MAP:
        value = {"items": [child.step.result for child in container.children]}
    elif container.node.kind is Kind.CALLS:
        value = {"messages": [reply_to(child.item, child.step) for child in container.children]}
    elif container.plan.output:
        value = evaluate(tree, container, container.plan.output, frame=container)
    else:
        leaves = (name for name, dependents in container.plan.dependents.items() if not dependents)
        results = ((name, container.members[name].step.result) for name in leaves)
        value = {name: result for name, result in results if result is not None}
        # Outputs that were each within the limits must not fail a run by being put side by side.
        if container is tree.root and len(text := dump(value)) <= _MOST_OUTPUTS * LIMITS.max_value_bytes:
            return text
    return checked_output(container.node, value)


def _mapped(tree: Tree, tree_node: TreeNode) -> str:
    node = tree_node.node
    if node.items:
        return encode_object({"items": evaluate(tree, tree_node, node.items)}, "input")
    if node.input:
        return encode_object(evaluate(tree, tree_node, node.input), "input")
    if tree_node.index is not None:
        return encode_object(
            tree_node.item if isinstance(tree_node.item, dict) else {"item": tree_node.item}, "input"
        )
    if not node.needs:
        return tree_node.frame.step.input or "{}"
    if len(node.needs) == 1:
        return tree_node.frame.members[node.needs[0]].step.output or "{}"
    merged: JsonObject = {}
    for dependency in tree_node.dependencies():
        merged |= dependency.step.result or {}
    return encode_object(merged, "input")
