"""Keeps a value that is given in a rerun from executing a step which a rejection skips."""

from contextlib import suppress

from engine.core.errors import Conflict, InvalidInput, ToolError
from engine.core.scheduling.inputs import read
from engine.core.scheduling.run_values import decision_value
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import SETTLED, Action, StepStatus


def check_not_rejected(tree: Tree, target: TreeNode) -> None:
    """Raises `Conflict`. The scheduler never asks whether a step that has a value is to be skipped."""
    deciding = [each for each in target.upstream() if each.node.may_skip_on_reject]
    if not deciding or not any(each.node.may_act for each in (target, *target.downstream())):
        return
    for each in deciding:
        name, value = each.step.name, f"a value given to {target.step.name}"
        if each.step.status not in SETTLED or each.step.state.is_stale:
            raise Conflict(f"{name} may yet be rejected, and {value} would get round that. Wait for it.")
        made = decision_value(tree, each)
        if made and made["action"] == Action.REJECT and _is_skipped(tree, target):
            raise Conflict(f"{name} was rejected, and {value} would get round that. To ask again, rerun it.")


def check_keeps_rejections(target: TreeNode) -> None:
    """Raises `Conflict`. An output for a step also replaces those in it, and so their rejections."""
    if not any(each.node.may_act for each in target.downstream()):
        return
    for each in (target, *target.within()):
        if each.step.is_rejected and each.step.status is StepStatus.SKIPPED:
            raise Conflict(
                f"{each.step.name} was rejected, and an output given to {target.step.name} would get round "
                f"that. To ask again, rerun {each.step.name} as it is."
            )


def _is_skipped(tree: Tree, tree_node: TreeNode) -> bool:
    with suppress(ToolError, InvalidInput):
        return read(tree, tree_node) is None
    return False
