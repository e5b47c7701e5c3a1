"""Makes a rejected item of a map ask again wherever a rerun or a move puts it in the list.

A step's name, and so its `must_ask`, belongs to a place in the list. The outermost map therefore remembers
what was rejected: its own name does not change when a list is reordered.
"""

from engine.core.definition.plan import Kind
from engine.core.scheduling.paths import node_path
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Reason
from engine.core.values import digest, load


def remember_rejection(tree: Tree, tree_node: TreeNode) -> None:
    """Call it before a step loses its state or its item. It does nothing unless its approval was refused."""
    step = tree_node.step
    if step.is_rejected and step.pause["reason"] == Reason.APPROVAL and (items := _items_around(tree_node)):
        state = tree.touch(items[-1].parent).state
        state.rejected_items = sorted({*state.rejected_items, *_fingerprints(tree_node, items)})


def was_rejected_before(tree_node: TreeNode) -> bool:
    """Whether its node was refused for the same item or the same input."""
    items = _items_around(tree_node)
    known = items[-1].parent.step.state.rejected_items if items else ()
    return bool(known) and any(each in known for each in _fingerprints(tree_node, items))


def _items_around(tree_node: TreeNode) -> list[TreeNode]:
    return [each for each in (tree_node, *tree_node.containers()) if each.parent.node.kind is Kind.MAP]


def _fingerprints(tree_node: TreeNode, items: list[TreeNode]) -> list[str]:
    path, given = node_path(tree_node), tree_node.step.uncorrected_input
    return [digest([path, [each.item for each in items]]), digest([path, load(given or "{}")])]
