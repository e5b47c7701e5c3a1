"""What is known of a step's side effects: whether one may have happened, did happen, or is in doubt."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.core.definition.plan import ToolUse
from engine.core.definition.tool_uses import Unavailable
from engine.core.scheduling.steps import StepData
from engine.core.states import Effect, Reason, Source, StepStatus
from engine.core.values import load

if TYPE_CHECKING:
    from engine.core.scheduling.tree_node import TreeNode


def is_in_doubt(step: StepData) -> bool:
    """Whether a call may have taken effect, and no person has said yet whether it did."""
    if step.status is StepStatus.WAITING:
        return step.pause["reason"] == Reason.UNKNOWN_OUTCOME
    return step.state.in_doubt


def may_have_had_effect(tree_node: TreeNode) -> bool:
    """Whether a tool with any side effect has been called for the step, before an earlier rerun too."""
    return tree_node.step.state.had_effect or bool(tree_node.step.started_at and has_effect(tree_node))


def has_effect(tree_node: TreeNode) -> bool:
    """Whether the step's own tool has a side effect, or its fallback if the step has got that far."""
    return any(use.effect is not Effect.NONE for use in reached_uses(tree_node))


def has_finished_once_call(tree_node: TreeNode) -> bool:
    """Whether a `once` tool has done its work for the step since the step's last rerun."""
    return any(use.effect is Effect.ONCE for use in reached_uses(tree_node)) and _has_returned(tree_node.step)


def has_finished_effect(tree_node: TreeNode) -> bool:
    """The same for a tool with any side effect."""
    return has_effect(tree_node) and _has_returned(tree_node.step)


def _has_returned(step: StepData) -> bool:
    if step.status is StepStatus.SUCCEEDED:
        return step.started_at is not None or step.state.had_effect
    if step.state.proposal is not None:
        from_fallback = step.state.pause and step.state.pause.get("source") == Source.FALLBACK
        if not from_fallback or step.state.uses_fallback:
            return True
    errors = [load(step.error)] if step.error else step.state.earlier_errors[-1:]
    return any(refuses_output(error["kind"], error["message"]) for error in errors)


def may_have_made_once_call(tree_node: TreeNode) -> bool:
    """Whether the step's own `once` call has taken effect, or is not known to have had none."""
    step, state = tree_node.step, tree_node.step.state
    if not any(use.effect is Effect.ONCE for use in reached_uses(tree_node)):
        return False
    return (
        state.once_call_begun
        or state.may_have_acted
        or (state.had_effect and step.started_at is not None)
        or is_in_doubt(step)
        or (step.is_rejected and step.pause["reason"] == Reason.UNKNOWN_OUTCOME)
        or has_finished_once_call(tree_node)
    )


def refuses_output(kind: str, message: str) -> bool:
    """Whether an error means that the tool returned, and what it gave could not be taken."""
    return kind in ("validation", "too_large") and message.startswith(("output", "shared_data"))


def reached_uses(tree_node: TreeNode) -> list[ToolUse]:
    """The step's own tool, and its fallback if that may have been called."""
    # A person's retry goes back to the first tool, but the fallback may have been called before it.
    fell_back = tree_node.step.state.uses_fallback or tree_node.step.state.attempts_before_retry is not None
    return [use for use in (tree_node.node.use, tree_node.node.fallback_use if fell_back else None) if use]


def is_once(tree_node: TreeNode) -> bool:
    use = tree_node.use
    return use is not None and use.effect is Effect.ONCE


def must_store_start(tree_node: TreeNode) -> bool:
    """Whether its call must be stored as begun before it is made. A cancel lets such a call finish."""
    use = tree_node.use
    return (
        use is not None and (use.effect is Effect.ONCE or use.idempotent)
    ) or tree_node.step.state.in_doubt


def was_interrupted_before_being_once(tree_node: TreeNode) -> bool:
    """Whether a first call began and has no result, from a time when its tool did not count as `once`."""
    step = tree_node.step
    return (
        step.started_at is not None
        and step.status in (StepStatus.PENDING, StepStatus.RUNNING)
        and not step.attempts
        and step.state.memo is None
        and not step.state.uses_fallback
        and is_once(tree_node)
        and not (tree_node.use and isinstance(tree_node.use.tool, Unavailable))
    )
