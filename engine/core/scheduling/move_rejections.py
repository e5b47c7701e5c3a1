"""Keeps a move from getting round a rejection, or an approval that has been asked for and not given."""

from collections.abc import Collection

from engine.core.errors import Conflict
from engine.core.scheduling.move_impact import Comparison
from engine.core.scheduling.routing import quorum_of
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import SETTLED, Effect, Reason, StepStatus


def check_rejections(
    before: Tree, comparison: Comparison, *, edited: Collection[str], rerun: Collection[str]
) -> None:
    """Raises `Conflict`. `rerun` are the steps that the requester has asked to execute again."""
    replaced = set(comparison.replaced)
    # If a rejected item has changed places, the step of its old name that is rerun is another item.
    asked_again = {old for old in replaced if old.step.name in rerun}
    rejected = [old for old in before.root.within() if old.step.is_rejected and old not in asked_again]
    if not rejected:
        return
    freed = [each for each in comparison.affected if _may_be_freed(each, before, edited, rerun)]
    for old in rejected:
        if all(each.is_fatal for each in (old, *old.containers())):
            why = "which ended the run"
        elif old in replaced:
            why = "and the move could discard that decision"
        elif new := next((each for each in freed if _could_depend_on(each, old, before)), None):
            why = f"and the move could let {new.step.name} act in spite of that"
        else:
            continue
        raise Conflict(
            f"{old.step.name} was rejected, {why}. To ask again, move the run with a rerun of that step."
        )


def check_held_answers(
    before: Tree,
    comparison: Comparison,
    answered: Collection[str],
    *,
    edited: Collection[str],
    rerun: Collection[str],
) -> None:
    """Raises `Conflict`. An answer in its undo hold may be a rejection, which only its author knows yet."""
    for old in filter(None, map(before.get, answered)):
        if old.step.name in rerun or quorum_of(old) > 1:  # `hold_gates` covers a quorum.
            continue
        freed = (each for each in comparison.affected if _may_be_freed(each, before, edited, rerun))
        if old in comparison.replaced or any(_could_depend_on(each, old, before) for each in freed):
            raise Conflict(
                f"{old.step.name} has an answer in its undo hold, and the move could get round that. "
                "Try again when the hold has ended."
            )


def check_approvals(before: Tree, comparison: Comparison) -> None:
    """Raises `Conflict` if a side effect whose approval is open or rejected would start afresh, unasked."""
    unapproved = list(filter(_lacks_approval, comparison.replaced))
    successors = [(old, comparison.steps.get(old.step.name)) for old in unapproved]
    if gone := next((old for old, new in successors if new is None and _acts(old)), None):
        # Any step that the old version lacks may be that one under another name.
        successors += [(gone, new) for new in comparison.affected if new.step.name not in before.by_name]
    for old, new in successors:
        if new and new.step.status is StepStatus.PENDING and _acts(new) and not _may_ask_first(new):
            raise Conflict(
                f"{old.step.name} has not been approved, and in that version {new.step.name} would act "
                "without asking. Keep `review.before` on that node, or start a new run."
            )


def _may_ask_first(tree_node: TreeNode) -> bool:
    to_come = [tree_node, *(each for each in tree_node.upstream() if each.step.status not in SETTLED)]
    nodes = (node for each in to_come for node in each.node.nested())
    return any(node.runs == "human" or (node.review and node.review.before) for node in nodes)


def _lacks_approval(tree_node: TreeNode) -> bool:
    step = tree_node.step
    is_asking = StepStatus.WAITING in (step.status, step.state.status_before_cancel)
    return (is_asking or step.is_rejected) and step.pause["reason"] == Reason.APPROVAL


def _acts(tree_node: TreeNode) -> bool:
    return any(use.effect is not Effect.NONE for use in tree_node.node.uses())


def _may_be_freed(new: TreeNode, before: Tree, edited: Collection[str], rerun: Collection[str]) -> bool:
    """Whether it has a side effect, has not begun, and has not been on its way under the old version."""
    name, old = new.step.name, before.by_name.get(new.step.name)
    if name in rerun or not _acts(new):
        return False
    if old is None or old.step.status is StepStatus.SKIPPED:
        return True
    return name in edited and old.step.status is StepStatus.PENDING and old.step.reference("input") is None


def _could_depend_on(new: TreeNode, rejected: TreeNode, before: Tree) -> bool:
    """A step that the old version lacks may be a dependent under another name."""
    if old := before.by_name.get(new.step.name):
        return not {old, *old.containers()}.isdisjoint(rejected.downstream())
    return new.parent.step.name in ("", *(each.step.name for each in rejected.containers()))
