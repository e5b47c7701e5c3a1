"""Keeps a rerun that asks people again, or is of one item, from repeating the later side effects."""

from collections.abc import Sequence

from engine.core.definition.plan import Kind
from engine.core.scheduling.changes import reopen_container, reset_step
from engine.core.scheduling.effects import has_finished_effect
from engine.core.scheduling.staleness import note_input_decides
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode


def finished_effects_to_keep(targets: Sequence[TreeNode], later: Sequence[TreeNode]) -> list[TreeNode]:
    """If there are any, the later steps are treated as after a new output."""
    if not any(_asks_again(target) or _is_in_item(target) for target in targets):
        return []
    return [each for outer in later for each in (outer, *outer.within()) if has_finished_effect(each)]


def keep_effects(
    tree: Tree, kept: Sequence[TreeNode], later: Sequence[TreeNode], now: float, by: str
) -> None:
    """Call it before the rerun replaces anything. A later step that failed the run is still tried again."""
    for tree_node in kept:
        if tree_node.node.use and tree_node.node.review:
            note_input_decides(tree, tree_node)
    for cause in [cause for each in later if each.is_fatal for cause in each.root_causes() or [each]]:
        if not (cause.step.is_rejected or cause.step.state.is_expanded or has_finished_effect(cause)):
            for container in cause.containers():
                reopen_container(tree, container, now, by)
            reset_step(tree, cause, now, by)


def _asks_again(target: TreeNode) -> bool:
    return any(each.step.is_rejected for each in (target, *target.within())) or any(
        node.is_gate or node.is_approval for node in target.node.nested()
    )


def _is_in_item(target: TreeNode) -> bool:
    return any(container.node.kind is Kind.MAP for container in target.containers())
