"""Who has given a value by hand that a later review covers. Where duties are separated, others decide it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.core.definition.plan import NodePlan

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode


def note_supplier(tree: Tree, target: TreeNode, name: str, *, is_input: bool) -> None:
    """Whoever gives a step its output has decided that step, and supplied only the later ones."""
    if not (name and tree.plan.separates_duties):
        return
    # A container passes its suppliers on to the steps in it, which may not exist yet.
    later = [*([target] if is_input else []), *target.downstream()]
    later += (each for each in target.containers() if each.kind.grows or each.node.separates_duties)
    for each in later:
        if name not in each.step.state.suppliers and any(
            node.separates_duties for node in each.node.nested()
        ):
            tree.touch(each).state.suppliers = [*each.step.state.suppliers, name]


def suppliers_of(tree_node: TreeNode) -> set[str]:
    """Those who may not decide the step for that reason."""
    if not (tree_node.node.each or tree_node.node).separates_duties:
        return set()
    return {name for each in (tree_node, *tree_node.containers()) for name in each.step.state.suppliers}


def nodes_supplied_by(name: str, target: TreeNode) -> set[NodePlan]:
    """The nodes around the target that this person may no longer decide."""
    path = [target, *target.containers()]
    if not path[-1].parent.plan.separates_duties:
        return set()
    near = (*path, *target.upstream(), *target.downstream())
    steps = [*near, *(inner for each in near if each not in path[1:] for inner in each.within())]
    nodes = dict.fromkeys(each.node for each in steps if name in each.step.state.suppliers)
    return {node for each in nodes for node in each.nested() if node.separates_duties}
