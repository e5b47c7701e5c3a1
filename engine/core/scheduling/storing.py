"""What a tree does before and after its changes are stored, and how it then gives back memory."""

from collections import defaultdict

from engine.core.scheduling.tree import STEP_SIZE, Tree
from engine.core.scheduling.tree_node import TreeNode

LONGEST_KEPT = 1024
"""A stored value that is no longer than this is not worth a query, and stays in memory with its step."""


def update_summaries(tree: Tree) -> None:
    """Adds to the tree's changes the new summary of each container that they are in. It reads nothing."""
    if not tree.summarized:
        return
    changed: dict[TreeNode, set[int]] = defaultdict(set)
    for name in tree.changed:
        tree_node = tree.by_name.get(name, tree.root)
        if tree_node in tree.summarized:
            changed.setdefault(tree_node, set())
        while tree_node is not tree.root:
            if tree_node.index is not None and tree_node.parent in tree.summarized:
                changed[tree_node.parent].add(tree_node.index)
            tree_node = tree_node.parent
    # A container's name is longer than those around it, whose summaries are made from its own.
    for container in sorted(changed, key=lambda each: -len(each.step.name)):
        progress = tree.summarized[container].summarize(changed[container]).encode()
        if progress != container.step.state.progress:
            tree.touch(container).state.progress = progress


def mark_stored(tree: Tree) -> None:
    """Call it once the tree's changes have been stored."""
    source = tree.source
    for tree_node in tree.changed.values():
        tree.held_size += STEP_SIZE + tree_node.step.loaded_size()
    if source and source.cached_size:
        source.forget(tree.changed)
    if source and tree.summarized:
        # Most commits write such a container's row, and need not send a value that is not in memory.
        for container in tree.summarized.keys() & tree.changed.values():
            container.step.unload(source, 8 * LONGEST_KEPT)
    tree.changed.clear()


def held_size(tree: Tree) -> int:
    """About how many bytes `forget_stored` would free."""
    return tree.held_size + tree.source.cached_size if tree.source else 0


def forget_stored(tree: Tree, *, steps_too: bool) -> None:
    """Drops what can be read again. `steps_too` needs a scheduler that has no step left to visit."""
    if tree.source is None:
        return
    tree.source.forget()
    if steps_too and not tree.changed:
        for container in list(tree.summarized):
            if children := tree.summarized.get(container):
                tree.unload(children.unload_idle())
    for name, tree_node in tree.by_name.items():
        if name not in tree.changed:
            tree_node.step.unload(tree.source, LONGEST_KEPT)
            if tree_node.indexed:
                tree_node.indexed.forget_input()
    tree.held_size = 0
