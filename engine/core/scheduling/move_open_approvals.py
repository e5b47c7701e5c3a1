"""Keeps a move from getting round an approval that has been asked for and not given."""

from engine.core.errors import Conflict
from engine.core.scheduling.move_impact import Comparison
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import SETTLED, Reason, StepStatus


def check_approvals(before: Tree, comparison: Comparison) -> None:
    """Raises `Conflict` if a side effect whose approval is open or rejected would start afresh, unasked."""
    unapproved = list(filter(_lacks_approval, comparison.replaced))
    successors = [(old, comparison.steps.get(old.step.name)) for old in unapproved]
    if gone := next((old for old, new in successors if new is None and old.node.may_act), None):
        # Any step that the old version lacks may be that one under another name.
        successors += [(gone, new) for new in comparison.affected if new.step.name not in before.by_name]
    for old, new in successors:
        if new and new.step.status is StepStatus.PENDING and new.node.may_act and not _may_ask_first(new):
            raise Conflict(
                f"{old.step.name} has not been approved, and in that version {new.step.name} would act "
                "without asking. Keep `review.before` on that node, or start a new run."
            )


def check_waiting_effects(before: Tree, comparison: Comparison) -> None:
    """Raises `Conflict` if a side effect that waits for another step's approval would act unasked."""
    asking = {(old.enclosing_flow, old.node): old for old in before.root.within() if _awaits_consent(old)}
    held = {later: old for old in asking.values() for later in old.downstream() if later.node.may_act}
    # Any step that the old version lacks may be a removed one under another name.
    removed = next((old for later, old in held.items() if later.step.name not in comparison.steps), None)
    waiting = (each for each in comparison.steps.values() if _awaits_consent(each))
    still_asking = {outer for each in waiting for outer in (each, *each.containers())}
    for new in (each for each in comparison.affected if held and each.node.may_act):
        earlier = before.by_name.get(new.step.name)
        approval = held.get(earlier) if earlier else removed
        if approval and not _may_ask_first(new) and still_asking.isdisjoint(new.upstream()):
            raise Conflict(
                f"{approval.step.name} has not been approved, and in that version {new.step.name} would act "
                "without waiting for it. Have it decided first, or start a new run."
            )


def _awaits_consent(tree_node: TreeNode) -> bool:
    step = tree_node.step
    return _is_asking(step) and (step.pause["reason"] == Reason.APPROVAL or tree_node.node.runs == "human")


def _may_ask_first(tree_node: TreeNode) -> bool:
    to_come = [tree_node, *(each for each in tree_node.upstream() if each.step.status not in SETTLED)]
    return any(node.is_approval for each in to_come for node in each.node.nested())


def _lacks_approval(tree_node: TreeNode) -> bool:
    step = tree_node.step
    return (_is_asking(step) or step.is_rejected) and step.pause["reason"] == Reason.APPROVAL


def _is_asking(step: StepData) -> bool:
    return StepStatus.WAITING in (step.status, step.state.status_before_cancel)
