"""Moves a container of a `GrowingKind`, such as a loop, from one child to the next."""

from engine.core.scheduling.changes import reset_step
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action


def go_to_next_child(tree: Tree, settled: TreeNode) -> TreeNode:
    """The next child is new, unless a rerun has taken the container back to an earlier one."""
    container = settled.parent
    state = tree.touch(container).state
    if any(_has_value_from_person(each.step) for each in (settled, *settled.within())):
        state.child_was_corrected = True
    state.current_child += 1
    if state.current_child <= state.last_child:
        return container.child(state.current_child)
    state.last_child = state.current_child
    return tree.add_child(container)


def drop_later_children(tree: Tree, container: TreeNode, now: float) -> list[TreeNode]:
    """Moves to the history the children that a rerun has left past the end. Returns their steps."""
    state, dropped = container.step.state, []
    if state.last_child > state.current_child:
        for child in container.children_at(range(state.current_child + 1, state.last_child + 1)):
            dropped += [child, *child.within()]
            reset_step(tree, child, now)
        state.last_child = state.current_child
        tree.truncate(container, state.last_child + 1)
    return dropped


def _has_value_from_person(step: StepData) -> bool:
    decision = step.state.decision
    return step.state.input_is_corrected or (decision is not None and decision["action"] == Action.EDIT)
