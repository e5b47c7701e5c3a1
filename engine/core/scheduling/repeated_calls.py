"""Keeps a model from repeating, unasked, a `once` call that it has already made in its conversation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from engine.core.definition.agreement import same
from engine.core.errors import ToolError
from engine.core.scheduling.effects import has_finished_once_call
from engine.core.states import Effect
from engine.core.values import JsonObject, load

if TYPE_CHECKING:
    from engine.core.scheduling.tree import TreeNode


def refuse_repeat(call: TreeNode, given: str) -> None:
    """Raises `ToolError` for such a repeat, unless its tool has an approval, where a person can allow it."""
    review = call.node.review
    if call.parent.parent.node.agent is None or (review and review.before) or not _may_be_once(call):
        return
    for earlier in _same_calls(call, load(given)):
        if _acts(earlier, call):
            message = (
                f"It is the same as the earlier call '{earlier.item['id']}', and has a side effect, "
                "so it was not made again. The reply to that call stands."
            )
            raise ToolError(message, retryable=False, kind="bad_call")


def must_be_asked_again(call: TreeNode) -> bool:
    """Whether an agent's call repeats a `once` call, or one that a person has declined or changed."""
    if call.parent.parent.node.agent is None or call.step.input is None:
        return False
    return any(
        earlier.step.is_rejected or earlier.step.state.input_is_corrected or _acts(earlier, call)
        for earlier in _same_calls(call, call.step.input_value)
    )


def repeated_call(call: TreeNode) -> TreeNode | None:
    """The earlier `once` call of its agent that this step would repeat, if there is one."""
    if not call.parent.node.calls or call.parent.parent.node.agent is None or call.step.input is None:
        return None
    return next((each for each in _same_calls(call, call.step.input_value) if _acts(each, call)), None)


def _same_calls(call: TreeNode, given: JsonObject) -> Iterator[TreeNode]:
    """The earlier calls of this tool that had this input, as the model gave it or as a person changed it."""
    turn = call.parent
    before = [
        each for calls in turn.parent.children_at(range(1, turn.index or 0, 2)) for each in calls.children
    ]
    for earlier in (*before, *turn.children_at(range(call.index or 0))):
        if earlier.node is call.node:
            inputs = {earlier.step.input, earlier.step.uncorrected_input}
            if any(text is not None and same(load(text), given) for text in inputs):
                yield earlier


def _acts(earlier: TreeNode, call: TreeNode) -> bool:
    if earlier.parent is call.parent:  # The two run side by side, so its outcome is not known yet.
        return _may_be_once(earlier)
    return any(map(has_finished_once_call, (earlier, *earlier.within())))


def _may_be_once(call: TreeNode) -> bool:
    return any(use.effect is Effect.ONCE for use in call.node.uses())
