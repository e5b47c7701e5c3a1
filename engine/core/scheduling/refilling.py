"""Gives a new input to a map, a sub-flow or a set of tool calls whose children already exist."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

from engine.core.scheduling.changes import reset_step
from engine.core.scheduling.effects import has_effect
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
        steps = [each.step for each in (tree_node, *tree_node.within())]
        reset_step(tree, tree_node, now)
        for step in steps:
            step.state.saved_correction = None  # It was made for the item that was here.
        if finished:
            _take_over(tree, tree_node, finished)


def _moved_items(old: list[TreeNode], new: list[TreeNode]) -> dict[TreeNode, _Finished | None]:
    """The places that items have left or come to, each with the result that comes to it, if any.

    None of them may keep its step. Two items can have equal inputs, and one approval or payment would then
    count for both.
    """
    old_keys, new_keys = (
        [digest(tree_node.item) for tree_node in old],
        [digest(tree_node.item) for tree_node in new],
    )
    stays = {index for index, (was, now) in enumerate(zip(old_keys, new_keys, strict=False)) if was == now}
    leaving: dict[str, deque[int]] = defaultdict(deque)
    for index in sorted(range(len(old)), key=lambda index: old[index].step.status not in SETTLED):
        if index not in stays and (old[index].step.status in SETTLED or not _has_begun_effect(old[index])):
            leaving[old_keys[index]].append(index)
    places: dict[TreeNode, _Finished | None] = {}
    for index, key in enumerate(new_keys):
        if index not in stays and leaving.get(key):
            source = leaving[key].popleft()
            places[new[index]] = _Finished.of(old[source]) if old[source].step.status in SETTLED else None
            if source < len(new):
                places.setdefault(new[source], None)
    return places


def _has_begun_effect(tree_node: TreeNode) -> bool:
    return any(each.step.started_at and has_effect(each) for each in (tree_node, *tree_node.within()))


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
