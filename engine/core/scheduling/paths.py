"""A node's path: its name after those of the sub-flows around it, such as `outer.inner`."""

from collections.abc import Iterator

from engine.core.definition.plan import NodePlan, Plan
from engine.core.scheduling.tree_node import TreeNode


def nodes_in(plan: Plan, prefix: str = "") -> Iterator[tuple[str, NodePlan]]:
    """Every node with its path. A map gives the node of its items, and an agent its allowed tools too."""
    for outer in (each.each or each for each in plan.nodes.values()):
        for node in (outer, *outer.allowed.values()):
            yield prefix + node.name, node
            if node.flow:
                yield from nodes_in(node.flow, f"{prefix}{node.name}.")


def node_path(tree_node: TreeNode) -> str:
    """The path of a step's node: `outer.inner` for the step `outer[3].inner`."""
    outer = [each.node.name for each in tree_node.containers() if each.node.flow]
    return ".".join([*reversed(outer), tree_node.node.name])
