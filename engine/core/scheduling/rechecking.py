"""The second half of a move: finds the steps whose inputs the new plan changes, as far as can be told now.

A step that comes after unfinished work is marked as stale, and the scheduler checks it when it gets there.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress

from engine.core.errors import InvalidInput, ToolError
from engine.core.scheduling.changes import finish_step, reopen_container, revive_within
from engine.core.scheduling.container_rules import GrowingKind
from engine.core.scheduling.inputs import read
from engine.core.scheduling.staleness import is_current, recheck_step
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import SETTLED, StepStatus


class Rechecker:
    """`before` is the run as it is stored. `Adapter` explains `edited` and `unrecorded`."""

    def __init__(
        self,
        before: Tree,
        tree: Tree,
        now: float,
        by: str,
        *,
        edited: Collection[str],
        unrecorded: Collection[str],
    ) -> None:
        self._before, self._tree, self._now, self._by = before, tree, now, by
        self._edited, self._unrecorded = edited, unrecorded

    def recheck_children(self, container: TreeNode) -> bool:
        """Returns whether the container would end as it did in the old version."""
        tree, goes_on = self._tree, True
        for child in _in_order(container):
            if _stays_skipped(child):
                continue
            if goes_on and all(map(is_final, child.dependencies())):
                self._recheck(child)
            else:
                self._put_off(child)
            if container.kind.grows:
                goes_on = is_final(child) and _goes_on_after(tree, child) is True
        old = self._before.get(container.step.name) if container is not tree.root else self._before.root
        if old is None or not (old.step.state.is_expanded or old is self._before.root):
            return False
        is_open = container.is_open and container is not tree.root
        return not is_open and _ending(self._before, old) == _ending(tree, container)

    def _recheck(self, tree_node: TreeNode) -> None:
        tree, step = self._tree, tree_node.step
        if has_changed := step.state.is_stale or not (_is_blank(tree_node) or is_current(tree, tree_node)):
            recheck_step(tree, tree_node, self._now, self._by)
        if _is_blank(tree_node):
            self._skip_if_unwanted(tree_node)
        elif step.name in self._unrecorded and step.status is StepStatus.PENDING and not step.state.event:
            tree.touch(tree_node).state.is_stale = True
        may_differ = step.name in self._edited or (has_changed and tree_node.is_open)
        if step.state.is_expanded and may_differ and not self.recheck_children(tree_node):
            self._reopen(tree_node)

    def _skip_if_unwanted(self, tree_node: TreeNode) -> None:
        """It does now what the scheduler would, so that the steps after it can be checked too."""
        with suppress(ToolError, InvalidInput):
            if read(self._tree, tree_node) is None:
                finish_step(self._tree, tree_node, StepStatus.SKIPPED, self._now)
                return
        if tree_node.step.name in self._unrecorded:  # A worker's call may have the old plan's input.
            self._tree.touch(tree_node).state.is_stale = True

    def _put_off(self, tree_node: TreeNode) -> None:
        step = tree_node.step
        if _is_blank(tree_node) and step.name not in self._unrecorded:
            return
        self._tree.touch(tree_node).state.is_stale = True
        if step.state.is_expanded and step.name in self._edited:
            self._reopen(tree_node)
            for child in tree_node.children:
                self._put_off(child)

    def _reopen(self, container: TreeNode) -> None:
        reopen_container(self._tree, container, self._now, self._by)
        self._tree.touch(container).state.current_child = 0  # A loop reads its `until` again for each round.
        revive_within(self._tree, container, self._now)


def _in_order(container: TreeNode) -> Iterable[TreeNode]:
    """Each child comes after those on which it depends."""
    if container.node.flow is None:
        return container.children
    return [container.members[name] for name in container.plan.in_order]


def _is_blank(tree_node: TreeNode) -> bool:
    return tree_node.step.status is StepStatus.PENDING and tree_node.step.reference("input") is None


def is_final(tree_node: TreeNode) -> bool:
    """Whether the steps after it can rely on how it has ended."""
    return tree_node.step.status in SETTLED and not (tree_node.step.state.is_stale or tree_node.is_fatal)


def _stays_skipped(tree_node: TreeNode) -> bool:
    """Whether it lacks an output that it needs, so that its other dependencies make no difference."""
    step, node, members = tree_node.step, tree_node.node, tree_node.enclosing_flow.members
    if step.status is not StepStatus.SKIPPED or step.state.is_stale or step.reference("input") is not None:
        return False
    needed = (members[name] for name in node.needs if name not in node.may_skip)
    return any(is_final(each) and each.step.status is not StepStatus.SUCCEEDED for each in needed)


def _goes_on_after(tree: Tree, child: TreeNode) -> bool | str:
    assert isinstance(child.parent.kind, GrowingKind)
    try:
        return child.parent.kind.goes_on_after(tree, child)
    except (ToolError, InvalidInput) as error:
        return str(error)


def _ending(tree: Tree, container: TreeNode) -> object:
    """A value that differs if the container's children would now make it end in another way."""
    children = container.children
    if not all(map(is_final, children)):
        return {
            each.step.name: (each.step.epoch, each.step.state.is_stale, each.is_fatal) for each in children
        }
    try:
        output = container.kind.gather_output(tree, container)
    except (ToolError, InvalidInput) as error:
        return str(error), bool(container.node.fallback_use or container.node.fallback_output)
    return output, _goes_on_after(tree, children[-1]) if container.kind.grows else None
