"""What a move does to a run, found by comparing the moved tree with the stored one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.core.definition.step_path import StepPath
from engine.core.scheduling.effects import has_effect, may_have_had_effect, reached_uses
from engine.core.scheduling.reruns import Discarded, Impact
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import SETTLED, Effect, StepStatus, WaitKind
from engine.core.values import JsonObject


@dataclass(frozen=True)
class ChangedCall:
    """A `once` step that may act otherwise than it would have when people made an earlier decision."""

    node: str
    approval: str
    before: JsonObject | None
    after: JsonObject | None
    """Its input in each version. None if it has none there, or not yet, and after the first few steps."""


@dataclass(frozen=True)
class MoveImpact(Impact):
    version: int
    removed: list[str]
    """The steps that had begun, and that the new version does not have. Those inside them are left out."""
    changed: list[ChangedCall]
    """Their steps are among the `effects` too, as they need the same confirmation."""


class Comparison:
    """`had_dropped_calls`: an earlier move discarded the result of a `once` call of this run."""

    def __init__(self, before: Tree, tree: Tree, unrecorded: Collection[str], *, had_dropped_calls: bool):
        self._before, self._tree, self._unrecorded = before, tree, unrecorded
        self._had_dropped_calls = had_dropped_calls
        self.steps = {each.step.name: each for each in tree.root.within()}
        self.affected = list(_to_execute(tree.root))
        """The steps of the moved tree that will or may execute."""
        self._stale = {
            inner for each in self.affected if each.step.state.is_stale for inner in (each, *each.within())
        }

    @cached_property
    def replaced(self) -> list[TreeNode]:
        """The steps of the stored tree whose present state will or may be discarded."""
        found = [old for old in self._before.root.within() if not self._stays(old)]
        # A finished item keeps its result when it has only changed places in its list.
        elsewhere = Counter(
            _result_key(new)
            for name, new in self.steps.items()
            if "[" in name and new.step.status in SETTLED and new not in self._stale
            if not ((old := self._before.by_name.get(name)) and self._stays(old))
        )
        replaced = []
        for old in found:
            if elsewhere and old.step.status in SETTLED and elsewhere[key := _result_key(old)]:
                elsewhere[key] -= 1
            else:
                replaced.append(old)
        return replaced

    @cached_property
    def dropped_calls(self) -> list[TreeNode]:
        """The stored steps that have called a `once` tool, and will neither keep nor repeat that call."""
        again = {each.step.name for each in self.affected if calls_once(each)}
        # A step that only got a new task still has the result of its call.
        again |= {old.step.name for old in self.replaced if self._keeps_result(old)}
        skipped = (old for old in self._before.root.within() if old.step.status is StepStatus.SKIPPED)
        return [
            old
            for old in dict.fromkeys([*self.replaced, *skipped])
            if calls_once(old) and _has_called_once(old) and old.step.name not in again
        ]

    @cached_property
    def successors(self) -> list[TreeNode]:
        """The steps that may yet make a dropped call again. Nothing tells which of them took its place."""
        if not (self.dropped_calls or self._had_dropped_calls):
            return []
        affected = set(self.affected)
        return [
            each
            for each in self.steps.values()
            if each.node.may_call_once
            and (
                each in affected
                or (each.is_open and each.kind.grows)
                or (each.step.status in (StepStatus.WAITING, StepStatus.SKIPPED) and not each.step.started_at)
            )
        ]

    @cached_property
    def effects(self) -> list[TreeNode]:
        found = {each for each in self.successors if each.step.status is not StepStatus.SKIPPED}
        for each in self.affected:
            if each.node.may_act and (may_have_had_effect(each) or self._interrupts(each)):
                found.add(each)
        for each in self.steps.values():  # A further round or a fallback may be one that has acted before.
            if each.is_open and each.step.state.had_effect and (each.kind.grows or each.node.fallback_use):
                found.add(each)
        return [each for each in self.steps.values() if each in found]

    def decisions(self, unsettled: Sequence[Discarded]) -> list[Discarded]:
        found, replaced = [], set(self.replaced)
        for name, old in self._before.by_name.items():
            was, new = old.step.state, self.steps.get(name)
            if not (made := was.decision or was.approval):
                continue
            now = new.step.state if new and new not in self._stale else None
            if was.approved and now:
                is_kept = now.approved and made in (now.decision, now.approval)
            else:
                is_kept = old not in replaced
            if not is_kept:
                found.append(Discarded(name, made["by"], made["action"], made["comment"]))
        names = {old.step.name for old in replaced}
        return sorted(found, key=lambda each: each.node) + [each for each in unsettled if each.node in names]

    def removed(self) -> list[str]:
        return [
            old.step.name
            for old in self.replaced
            if old.step.name not in self.steps
            and (old.parent is self._before.root or old.parent.step.name in self.steps)
            and old.step.status is not StepStatus.PENDING
        ]

    def _stays(self, old: TreeNode) -> bool:
        return (
            self._keeps_result(old) and self.steps[old.step.name].step.state.ticket == old.step.state.ticket
        )

    def _keeps_result(self, old: TreeNode) -> bool:
        new = self.steps.get(old.step.name)
        return new is not None and new not in self._stale and new.step.epoch == old.step.epoch

    def _interrupts(self, new: TreeNode) -> bool:
        """Whether a worker's call of a `repeatable` tool may be under way, unstored, and be made again."""
        old = self._before.by_name.get(new.step.name)
        if old is None or old.step.name not in self._unrecorded or self._stays(old):
            return False
        return has_effect(old) and not calls_once(old)


def _to_execute(container: TreeNode) -> Iterator[TreeNode]:
    for child in container.children:
        step = child.step
        if step.state.is_stale:
            yield child
            yield from child.within()
        elif step.status is StepStatus.PENDING and step.waits_for is not WaitKind.EVENT:
            yield child
        elif child.is_open:
            yield from _to_execute(child)


def _result_key(tree_node: TreeNode) -> tuple[object, ...]:
    step = tree_node.step
    return StepPath(step.name).without_indexes, step.finished_at, step.input


def calls_once(tree_node: TreeNode) -> bool:
    """Whether its own tool or its fallback is `once`, or a step in it that does not exist yet."""
    node = tree_node.node
    if not tree_node.step.state.is_expanded:
        return node.may_call_once
    return node.fallback_use is not None and node.fallback_use.effect is Effect.ONCE


def _has_called_once(tree_node: TreeNode) -> bool:
    is_once = any(use.effect is Effect.ONCE for use in reached_uses(tree_node))
    return tree_node.step.state.had_effect or (is_once and tree_node.step.started_at is not None)
