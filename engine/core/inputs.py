"""What a step reads: whether it runs at all, its input, and the output of a step that holds others."""

from typing import Any, NamedTuple

from engine.core.comparisons import not_text
from engine.core.errors import Fault, InvalidInput, ToolError
from engine.core.expressions import Expression
from engine.core.limits import LIMITS
from engine.core.plan import Kind, NodePlan
from engine.core.restricted_inputs import refuse_closed_inputs
from engine.core.states import StepStatus
from engine.core.tool_calls import arguments_of, calls_in, reply_to
from engine.core.tree import Slot, Tree
from engine.core.values import JsonObject, digest, dump, encode_object, load, type_name

_MOST_OUTPUTS = 16


class Reading(NamedTuple):
    input: str
    also: str | None
    """A digest of whatever else decides the step's result."""


def evaluate(tree: Tree, slot: Slot, expression: Expression, frame: Slot | None = None, **more: Any) -> Any:
    frame = frame or slot.frame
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
            scope[name] = more[name] if name in more else getattr(slot, name)
    return expression.evaluate(scope)


def holds(tree: Tree, slot: Slot, expression: Expression, **more: Any) -> bool:
    """Whether a condition is met. Raises `ToolError` as `evaluate` does, and also if it gives text."""
    value = evaluate(tree, slot, expression, **more)
    try:
        return bool(not_text(value))
    except TypeError as error:
        raise ToolError(str(error), retryable=False, kind="expression") from None


def read(tree: Tree, slot: Slot) -> Reading | None:
    """None if the step is to be skipped. Raises `ToolError` or `InvalidInput` if it cannot be worked out."""
    node = slot.node
    if slot.parent.node.kind is Kind.CALLS:
        name, beside = slot.item["name"], _read_beside(slot)
        return Reading(arguments_of(slot.item, slot.parent.node), digest([name, beside] if beside else name))
    absent = missing(slot)
    if absent and not node.may_skip.issuperset(absent):
        return None
    if node.when and not holds(tree, slot, node.when):
        return None
    text = _mapped(tree, slot)
    if node.kind is not Kind.TOOL:
        text = checked_input(node, load(text))
    elif node.review and node.use and node.use.closed_inputs:  # Before a person is asked to approve it.
        refuse_closed_inputs(node.use.closed_inputs, load(text), "input")
    others = _read_beside(slot) if node.each or node.review or node.calls else []
    return Reading(text, digest([absent, others]) if absent or others else None)


def _read_beside(slot: Slot) -> list[JsonObject | None]:
    """What a review's rules read, or a map's items for themselves."""
    node, frame = slot.node.each or slot.node, slot.frame
    reviews = [each.review for each in (node, *node.calls.values()) if each.review]
    expressions = [rule for review in reviews for rule in (review.before, review.when)]
    if slot.node.each:
        expressions += [node.input, node.when, node.fallback_output]
    names = [name for each in expressions if each for name in each.names]
    names += node.needs if slot.node.each else ()
    found = [frame.members[name].step.result for name in dict.fromkeys(names) if name in frame.members]
    return [*found, frame.given] if "input" in names and frame.step.name else found


def missing(slot: Slot) -> dict[str, str]:
    found = {}
    members = slot.frame.members
    for name in slot.node.needs:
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


def gathered_output(tree: Tree, holder: Slot) -> str:
    """The output of a holder whose children have all settled."""
    value: Any
    if holder.node.kind is Kind.MAP:
        value = {"items": [child.step.result for child in holder.children]}
    elif holder.node.kind is Kind.CALLS:
        value = {"messages": [reply_to(child.item, child.step) for child in holder.children]}
    elif holder.plan.output:
        value = evaluate(tree, holder, holder.plan.output, frame=holder)
    else:
        leaves = (name for name, dependents in holder.plan.dependents.items() if not dependents)
        results = ((name, holder.members[name].step.result) for name in leaves)
        value = {name: result for name, result in results if result is not None}
        # Outputs that were each within the limits must not fail a run by being put side by side.
        if holder is tree.root and len(text := dump(value)) <= _MOST_OUTPUTS * LIMITS.max_value_bytes:
            return text
    return checked_output(holder.node, value)


def _mapped(tree: Tree, slot: Slot) -> str:
    node = slot.node
    if node.items:
        return encode_object({"items": evaluate(tree, slot, node.items)}, "input")
    if node.input:
        return encode_object(evaluate(tree, slot, node.input), "input")
    if slot.index is not None:
        return encode_object(slot.item if isinstance(slot.item, dict) else {"item": slot.item}, "input")
    if not node.needs:
        return slot.frame.step.input or "{}"
    if len(node.needs) == 1:
        return slot.frame.members[node.needs[0]].step.output or "{}"
    merged: JsonObject = {}
    for dependency in slot.dependencies():
        merged |= dependency.step.result or {}
    return encode_object(merged, "input")
