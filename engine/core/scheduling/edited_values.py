"""Lets an expression that was written about the flow's values judge an input that a person has changed.

With `input: {amount: "{{ bill.total }}"}`, an edit of `amount` is read as a new `bill.total`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from engine.core.definition.agreement import same
from engine.core.definition.plan import ReviewPlan
from engine.core.errors import ToolError
from engine.core.expressions.compiler import Expression, Scope
from engine.core.expressions.field_reads import overlap, paths_read, sole_path
from engine.core.scheduling.tree_node import TreeNode
from engine.core.values import Path, load

_UNKNOWN: Any = object()


class Edit(NamedTuple):
    source: Path
    """A value of the flow from which a changed field was made."""
    value: Any
    """What that would have to be to give the field, or `_UNKNOWN` if the field is more than a copy of it."""


def edits_of(tree_node: TreeNode, review: ReviewPlan) -> list[Edit]:
    step, node = tree_node.step, tree_node.node
    if not step.state.input_is_corrected or node.offer:  # A model's `item` has the edited arguments already.
        return []
    old, new = load(step.state.original_input or "{}"), step.input_value
    is_round = tree_node.parent.node.loop is not None
    found = list(_edits(review.mapping, old, new))
    holders = ["item"] if is_round else []
    if review.mapping is None:
        if tree_node.index is None or is_round:
            holders += (tree_node.parent.node if is_round else node).needs or ["input"]
        elif isinstance(tree_node.item, dict):
            holders.append("item")
        else:
            found.append(Edit(("item",), new.get("item")))
    changed = [key for key in old | new if not same(old.get(key), new.get(key))]
    return found + [Edit((name, key), new.get(key)) for name in holders for key in changed]


def after_edits(expression: Expression, text: str, edits: list[Edit]) -> Expression:
    """The expression, whose source is `text`, on the edited values. Raises `ToolError` if one is unknown."""
    read = paths_read(text)
    relevant = [edit for edit in edits if any(overlap(edit.source, path) for path in read)]
    for edit in relevant:
        if edit.value is _UNKNOWN:
            name = ".".join(map(str, edit.source))
            raise ToolError(f"It reads {name}, and a person has changed a field that was computed from that.")

    def evaluate(scope: Scope) -> Any:
        for edit in relevant:
            scope = _with_value(scope, edit.source, edit.value)
        return expression.evaluate(scope)

    return Expression(expression.names, evaluate)


def _edits(written: Any, old: Any, new: Any) -> Iterator[Edit]:
    if same(old, new):
        return
    if isinstance(written, dict) and isinstance(new, dict):
        for key, child in written.items():
            yield from _edits(child, old.get(key) if isinstance(old, dict) else None, new.get(key))
    elif (path := sole_path(written)) and all(isinstance(key, str) for key in path):
        yield Edit(path, new)
    else:
        yield from (Edit(path, _UNKNOWN) for path in paths_read(written))


def _with_value(holder: Any, path: Path, value: Any) -> Any:
    """A copy, because the run's values are shared."""
    if not path:
        return value
    fields = holder if isinstance(holder, dict) else {}
    return fields | {path[0]: _with_value(fields.get(path[0]), path[1:], value)}
