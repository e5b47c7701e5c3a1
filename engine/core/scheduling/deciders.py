"""Who has decided a step, and whom `review.exclude_deciders_of` therefore keeps from a later one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from engine.core.definition.plan import Kind, NodePlan

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode


def note_deciders(tree: Tree, tree_node: TreeNode, names: Iterable[str | None]) -> None:
    """Its containers note them too, so that nobody has to load all of a map to learn who decided in it."""
    people = {name for name in names if name}
    for each in (tree_node, *tree_node.containers()):
        if not people.issubset(each.step.state.deciders):
            tree.touch(each).state.deciders = sorted(people.union(each.step.state.deciders))


def excluded_from(tree_node: TreeNode) -> set[str]:
    """The names of those who may not decide the step."""
    node = tree_node.node.each or tree_node.node
    return _deciders_of(tree_node.enclosing_flow, node.excludes_deciders_of)


def nodes_excluding(name: str, target: TreeNode) -> set[NodePlan]:
    """The nodes that this person may not decide, once they have decided the target too."""
    path = [target, *target.containers()]
    root = path[-1].parent
    if not (name and root.plan.has_exclusions):
        return set()
    return {
        node
        for flow in _flows_decided_in(root, name, path)
        for member in flow.members.values()
        for node in _in_same_flow(member.node)
        if name in _deciders_of(flow, node.excludes_deciders_of)
        or any(flow.members[other] in path for other in node.excludes_deciders_of)
    }


def _deciders_of(flow: TreeNode, names: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for state in (flow.members[name].step.state for name in names):
        found.update(state.deciders)
        # A step that an earlier release stored has only its last decision.
        if state.decision and state.decision["by"]:
            found.add(state.decision["by"])
    return found


def _flows_decided_in(container: TreeNode, name: str, path: list[TreeNode]) -> Iterator[TreeNode]:
    if container.node.flow and container.child_count:
        yield container
    if container.node.kind is Kind.MAP and container in path[1:]:  # Its other items are no concern of this.
        children = [path[path.index(container) - 1]]
    else:
        children = container.children
    for child in children:
        if child.node.is_container and (child in path or name in child.step.state.deciders):
            yield from _flows_decided_in(child, name, path)


def _in_same_flow(node: NodePlan) -> list[NodePlan]:
    """The node, and those inside it whose keys name the nodes of its own flow."""
    body = node.each or node
    return [node, body, *body.allowed.values()]
