"""Gives a new input to a map, a sub-flow or a set of tool calls whose children already exist."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

from engine.core.scheduling.changes import reset_step
from engine.core.scheduling.rejected_items import remember_rejection
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import SETTLED
from engine.core.values import digest


@dataclass(frozen=True)
class _Finished:
    """A copy of a finished item's step, and of the steps inside it."""

    step: StepData
    inside: list["_Finished"]

    @classmethod
    def of(cls, tree_node: TreeNode) -> "_Finished":
        return cls(
            replace(tree_node.step, state=tree_node.step.state.copy()),
            list(map(cls.of, tree_node.children)),
        )


def refill_container(tree: Tree, container: TreeNode, given: str, now: float) -> None:
    """Each child keeps its result only if what it reads is unchanged. A result follows an item that moved."""
    children, before = container.children, list(container.within())
    for tree_node in before:
        remember_rejection(tree, tree_node)
    for child in children:
        tree.touch(child).state.is_stale = True
    tree.touch(container).input = given
    container.step.state.current_child = 0
    tree.expand(container)
    moved = _moved_items(children, container.children) if container.kind.results_follow_items else {}
    for tree_node in before:
        if tree_node.step.name in tree.by_name:
            if tree_node.step.name in tree.changed:
                tree.touch(tree.by_name[tree_node.step.name])
        else:
            tree_node.children = []
            reset_step(tree, tree_node, now)
    for tree_node, finished in moved.items():
        reset_step(tree, tree_node, now)
        _take_over(tree, tree_node, finished)


def _moved_items(old: list[TreeNode], new: list[TreeNode]) -> dict[TreeNode, _Finished]:
    """The new places of the finished items that are still in the list, but elsewhere."""
    old_keys, new_keys = (
        [digest(tree_node.item) for tree_node in old],
        [digest(tree_node.item) for tree_node in new],
    )
    stays = {index for index, (was, now) in enumerate(zip(old_keys, new_keys, strict=False)) if was == now}
    finished: dict[str, deque[TreeNode]] = defaultdict(deque)
    for tree_node, key in zip(old, old_keys, strict=True):
        if tree_node.index not in stays and tree_node.step.status in SETTLED:
            finished[key].append(tree_node)
    return {
        tree_node: _Finished.of(finished[key].popleft())
        for tree_node, key in zip(new, new_keys, strict=True)
        if tree_node.index not in stays and finished.get(key)
    }


def _take_over(tree: Tree, tree_node: TreeNode, finished: _Finished) -> None:
    """Copies a result to this step. Its name, history, epoch and ticket stay, as those never go back."""
    step, source = tree.touch(tree_node), finished.step
    step.status, step.input, step.output, step.source = (
        source.status,
        source.input,
        source.output,
        source.source,
    )
    step.attempts, step.error = source.attempts, source.error
    step.started_at, step.finished_at = source.started_at, source.finished_at
    ticket, step.state = step.state.ticket, source.state
    if ticket or step.state.ticket:
        step.state.ticket = ticket + 1
    if step.state.is_expanded:
        tree.expand(tree_node)
        for child, inner in zip(tree_node.children, finished.inside, strict=True):
            _take_over(tree, child, inner)
