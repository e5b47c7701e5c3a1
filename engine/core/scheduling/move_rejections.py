"""Keeps a move from getting round a rejection, or an answer in its undo hold that may be one."""

from collections.abc import Collection
from functools import cached_property

from engine.core.definition.plan import NodePlan
from engine.core.errors import Conflict
from engine.core.scheduling.move_impact import Comparison
from engine.core.scheduling.move_rejected_values import Treatment, treatment
from engine.core.scheduling.routing import quorum_of
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import StepStatus


class StandingRejections:
    """`rerun` are the steps that the requester has asked to execute again."""

    def __init__(
        self, before: Tree, comparison: Comparison, edited: Collection[str], rerun: Collection[str]
    ) -> None:
        self._before, self._comparison, self._edited, self._rerun = before, comparison, edited, rerun
        self._refusals: list[tuple[TreeNode, str]] = []
        self.to_confirm: dict[TreeNode, TreeNode] = {}
        """The side effects that the new version lets follow a rejection, each with the rejected step."""
        replaced, seen = set(comparison.replaced), set[tuple[TreeNode, NodePlan]]()
        for old in before.root.within():
            # If a rejected item has changed places, the step of its old name that is rerun is another item.
            if not old.step.is_rejected or (old in replaced and old.step.name in rerun):
                continue
            if all(each.is_fatal for each in (old, *old.containers())):
                self._refusals.append((old, "which ended the run"))
            elif old in replaced:
                self._refusals.append((old, "and the move could discard that decision"))
            elif not self._refusals and (old.enclosing_flow, old.node) not in seen:
                seen.add((old.enclosing_flow, old.node))  # The same steps follow each item of a map.
                self._follow(old)

    def check(self) -> None:
        """Raises `Conflict`."""
        for old, why in self._refusals:
            raise Conflict(f"{old.step.name} was rejected, {why}. {self._advice(old)}")

    def _advice(self, old: TreeNode) -> str:
        """A move reruns one step, so several rejected items can only be asked about together."""
        alike = {
            each for each in self._before.root.within() if each.node is old.node and each.step.is_rejected
        }
        for outer in old.containers() if len(alike) > 1 else ():
            if alike.issubset(outer.within()):
                return f"To ask again about all of its items, move the run with a rerun of {outer.step.name}."
        return "To ask again, move the run with a rerun of that step."

    @cached_property
    def _acting(self) -> list[TreeNode]:
        return [each for each in self._comparison.affected if each.node.may_act]

    def _follow(self, rejected: TreeNode) -> None:
        by_flow = {each.parent.step.name: each for each in _members(rejected)}
        for new in self._acting:
            found = _treatment_of(new, by_flow)
            if self._acts_in_spite(new, rejected, found):
                why = f"and the move could let {new.step.name} act in spite of that"
                self._refusals.append((rejected, why))
                return
            is_unrelated = found is Treatment.UNRELATED and new.step.name in self._rerun
            if is_unrelated or found in (Treatment.ADDED, Treatment.OTHER_VALUES):
                self.to_confirm.setdefault(new, rejected)

    def _acts_in_spite(self, new: TreeNode, rejected: TreeNode, found: Treatment | None) -> bool:
        if found in (Treatment.IN_SPITE, Treatment.BY_ITEM, Treatment.ADDED):
            return found is Treatment.IN_SPITE
        old = self._before.by_name.get(new.step.name)
        was_skipped = old is not None and old.step.status is StepStatus.SKIPPED
        if found in (Treatment.UNCHANGED, Treatment.OTHER_VALUES) and not was_skipped:
            return False
        is_freed = _may_be_freed(new, self._before, self._edited, self._rerun)
        return is_freed and _could_depend_on(new, rejected, self._before)


def _members(tree_node: TreeNode) -> list[TreeNode]:
    """Those of the step and its containers that are nodes of a flow, and not items. Innermost first."""
    return [each for each in (tree_node, *tree_node.containers()) if each.index is None]


def _treatment_of(new: TreeNode, rejected_by_flow: dict[str, TreeNode]) -> Treatment | None:
    """It is judged in the innermost flow that has both steps. None if they are in the same node there."""
    member = next(each for each in _members(new) if each.parent.step.name in rejected_by_flow)
    rejected = rejected_by_flow[member.parent.step.name]
    if member.node.name == rejected.node.name:
        return None
    return treatment(rejected.parent.plan, member.parent.plan, rejected.node.name, member.node.name)


def check_held_answers(
    before: Tree,
    comparison: Comparison,
    answered: Collection[str],
    *,
    edited: Collection[str],
    rerun: Collection[str],
) -> None:
    """Raises `Conflict`. An answer in its undo hold may be a rejection, which only its author knows yet."""
    for old in filter(None, map(before.get, answered)):
        if old.step.name in rerun or quorum_of(old) > 1:  # `hold_gates` covers a quorum.
            continue
        freed = (each for each in comparison.affected if _may_be_freed(each, before, edited, rerun))
        if old in comparison.replaced or any(_could_depend_on(each, old, before) for each in freed):
            raise Conflict(
                f"{old.step.name} has an answer in its undo hold, and the move could get round that. "
                "Try again when the hold has ended."
            )


def _may_be_freed(new: TreeNode, before: Tree, edited: Collection[str], rerun: Collection[str]) -> bool:
    """Whether it has a side effect, has not begun, and has not been on its way under the old version."""
    name, old = new.step.name, before.by_name.get(new.step.name)
    if name in rerun or not new.node.may_act:
        return False
    if old is None or old.step.status is StepStatus.SKIPPED:
        return True
    return name in edited and old.step.status is StepStatus.PENDING and old.step.reference("input") is None


def _could_depend_on(new: TreeNode, rejected: TreeNode, before: Tree) -> bool:
    """A step that the old version lacks may be a dependent under another name."""
    if old := before.by_name.get(new.step.name):
        return not {old, *old.containers()}.isdisjoint(rejected.downstream())
    return new.parent.step.name in ("", *(each.step.name for each in rejected.containers()))
