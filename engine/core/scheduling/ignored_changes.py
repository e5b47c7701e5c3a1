"""Refuses a person's change to a value if a later `once` step would still act on the original.

Publishing refuses such a flow only for the fields in `review.editable`. This covers what it cannot: the
versions of an earlier release, an operator's change to any other field, and a corrected output.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from engine.core.definition.agreement import same
from engine.core.definition.dotted_paths import value_at
from engine.core.definition.ignored_edits import steps_ignoring
from engine.core.definition.plan import Kind, Plan
from engine.core.definition.schemas import Schema
from engine.core.definition.value_tracing import any_item
from engine.core.errors import Fault, InvalidInput
from engine.core.scheduling.tree_node import TreeNode
from engine.core.values import JsonObject, Path, load

_ABSENT: Any = object()
_MOST_FIELDS = 100
"""Each field is traced through the flow. Beyond this many, the objects that hold them are traced instead."""


def check_input_is_used(tree_node: TreeNode, given: str) -> None:
    """Raises `InvalidInput`. `given` has been through `checked_input`."""
    if (address := _address(tree_node)) and (original := tree_node.step.uncorrected_input) is not None:
        old = _coerced(load(original), tree_node.node.input_schema)
        _check(tree_node, address, "input", list(_changes(old, load(given))))


def check_output_is_used(tree_node: TreeNode, given: str, proposal: JsonObject | None) -> None:
    """Raises `InvalidInput`. Only a field that the step passes on from its input has an original."""
    if not (address := _address(tree_node)) or (original := tree_node.step.uncorrected_input) is None:
        return
    old, output = load(original), load(given)
    passed_on = old if proposal is None and tree_node.node.runs in ("echo", "human") else proposal
    changed = [
        path
        for path in _changes(old, output)
        if value_at(old, path, _ABSENT) is not _ABSENT and value_at(output, path, _ABSENT) is not _ABSENT
        if same(value_at(old, path, _ABSENT), value_at(passed_on, path, _ABSENT))
    ]
    _check(tree_node, address, "output", changed)
    if tree_node.node.runs == "human" and isinstance(offered := old.get("proposal"), dict):
        offered = _coerced(offered, tree_node.node.output_schema)
        changed = [
            path for path in _changes(offered, output) if value_at(offered, path, _ABSENT) is not _ABSENT
        ]
        _check(tree_node, address, "output", changed, under=("proposal",))


def _coerced(value: JsonObject, schema: Schema | None) -> JsonObject:
    """As a person's answer would have it if they left it alone: `"3"` is 3 where the schema says so."""
    with suppress(InvalidInput):
        return schema.coerce(value) if schema else value
    return value


def _check(
    tree_node: TreeNode, address: list[tuple[Plan, str]], part: str, changed: list[Path], under: Path = ()
) -> None:
    """`under` is where the step's input has the changed fields."""
    while len(fields := {any_item(each): each for each in changed}) > _MOST_FIELDS:
        longest = max(map(len, changed))
        changed = [each[: longest - 1] for each in changed]
    for path in fields.values():
        field = path[2:] if tree_node.node.kind is Kind.MAP else path
        if steps := steps_ignoring(address, (*under, *field)):
            message = (
                f"This change would be ignored: '{steps[0]}' reads the original value, and would go by "
                "that. Leave the value as it is, have the flow mended and the run moved to that version, or "
                "reject the step and have a new run started."
            )
            raise InvalidInput(Fault((part, *path), message))


def _address(tree_node: TreeNode) -> list[tuple[Plan, str]]:
    """The step's node and the sub-flow nodes around it, as far as a model's call. Empty if none can act."""
    found: list[tuple[Plan, str]] = []
    for each in (tree_node, *tree_node.containers()):
        if each.node.offer or each.parent.node.turn or each.parent.node.kind is Kind.CALLS:
            break
        if each.parent is each.enclosing_flow and each.parent.plan.definition:  # `execute_flow` has none.
            found.insert(0, (each.parent.plan, each.node.name))
    return found if found and found[0][0].as_node.may_call_once else []


def _changes(old: Any, new: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif not same(old, new):
        yield path
