"""The rules of a loop: when it ends, and what input each round gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.core.definition.plan import LoopPlan
from engine.core.definition.restricted_inputs import refuse_closed_inputs
from engine.core.errors import ToolError
from engine.core.scheduling.evaluation import condition_is_met, evaluate
from engine.core.values import JsonObject, encode_object, load, type_name

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode


class OutOfRounds(ToolError):
    """A loop has made `max` rounds. With a `proposal`, a person is asked about it."""

    def __init__(self, rounds: int, proposal: JsonObject | None) -> None:
        made = "1 round" if rounds == 1 else f"{rounds:,} rounds"
        super().__init__(f"`until` did not hold after {made}, the loop's `max`.", False, kind="max_rounds")
        self.proposal = proposal


def needs_another_round(tree: Tree, finished: TreeNode) -> bool:
    """Raises `OutOfRounds`, or another `ToolError` if `until` cannot be read."""
    loop = _loop_of(finished)
    assert finished.index is not None
    try:
        if condition_is_met(tree, finished, loop.until, **_result_names(finished)):
            return False
    except ToolError as error:
        raise _placed(error, "until") from None
    if finished.index + 1 < loop.max:
        return True
    if loop.on_max == "accept":
        return False
    raise OutOfRounds(loop.max, finished.step.result if loop.on_max == "review" else None)


def input_after(tree: Tree, finished: TreeNode) -> str:
    """The next round's input. Raises `ToolError` or `InvalidInput`."""
    given = finished.step.input or finished.parent.step.input  # A round that failed early has none.
    return encode_object(load(given or "{}") | changes_after(tree, finished), "input")


def changes_after(tree: Tree, finished: TreeNode) -> JsonObject:
    """The value of `next`."""
    loop = _loop_of(finished)
    if loop.next is None:
        return {}
    try:
        changes = evaluate(tree, finished, loop.next, **_result_names(finished))
    except ToolError as error:
        raise _placed(error, "next") from None
    if not isinstance(changes, dict):
        raise ToolError(f"loop.next: It gave {type_name(changes)}, not an object.", False, kind="expression")
    refuse_closed_inputs(loop.closed_to_next, changes, "loop", "next")
    return changes


def _loop_of(finished: TreeNode) -> LoopPlan:
    assert finished.parent.node.loop is not None
    return finished.parent.node.loop


def _result_names(finished: TreeNode) -> JsonObject:
    output = finished.step.result or {}
    confidence = output.get("confidence")
    return {"output": output, "confidence": confidence if type(confidence) in (int, float) else None}


def _placed(error: ToolError, key: str) -> ToolError:
    return ToolError(f"loop.{key}: {error}", error.retryable, kind=error.kind)
