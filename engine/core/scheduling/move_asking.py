"""Tells whether a step of a moved run is certain to ask people before the run goes on past it."""

from engine.core.errors import ToolError
from engine.core.scheduling.call_changes import CallChanges
from engine.core.scheduling.evaluation import condition_is_met
from engine.core.scheduling.rechecking import is_final
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import StepStatus


def will_ask(tree: Tree, new: TreeNode, calls: CallChanges) -> bool:
    """For a stale step, whether it will if its input changes. A map stands for its items."""
    body, state = new.node.each or new.node, new.step.state
    if is_final(new) or _may_be_passed_over(new, calls):
        return False
    if body.runs == "human" or (new.step.status is StepStatus.WAITING and not state.is_stale):
        return True
    if (review := body.review) is None:
        return False
    if review.policy.before is True:
        return True
    if body.is_gate and any(each.step.state.must_ask for each in (new, *new.containers())):
        return bool(review.before or review.when or review.policy.below is not None)
    if not review.before or new.node.each or calls.inputs(new)[1] is None:
        return False
    try:
        return calls.is_corrected(new) or condition_is_met(tree, new, review.before)
    except ToolError:
        return True  # The step fails, so nothing goes on unasked.


def _may_be_passed_over(new: TreeNode, calls: CallChanges) -> bool:
    """Whether a `when` has skipped the step or may yet do so, and a later step would go on without it."""
    if new.step.status is not StepStatus.SKIPPED:
        if calls.inputs(new)[1] is not None:
            return False
        if not any(each.node.when and not is_final(each) for each in (new, *new.upstream())):
            return False
    return any(each.node.may_skip for each in new.downstream())
