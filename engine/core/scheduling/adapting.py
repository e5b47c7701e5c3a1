"""The first half of a move: gives a tree another plan, and resets the steps that this cannot keep."""

from collections.abc import Collection
from functools import lru_cache

from engine.core.definition.plan import NodePlan, Plan
from engine.core.scheduling.changes import (
    archive_step,
    cancel_step,
    reopen_container,
    reset_step,
    revive_step,
)
from engine.core.scheduling.effects import is_in_doubt
from engine.core.scheduling.node_changes import (
    asks_for_more,
    does_the_same,
    is_edited,
    is_same_use,
    needs_new_task,
    node_in,
    policy,
)
from engine.core.scheduling.pausing import pause_step
from engine.core.scheduling.staleness import note_reads
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import SETTLED, Reason, Source, StepStatus


class Adapter:
    """`unrecorded` are the steps that a worker may have started from the old plan, without storing that."""

    def __init__(self, tree: Tree, now: float, by: str, unrecorded: Collection[str]) -> None:
        self._tree, self._now, self._by, self._unrecorded = tree, now, by, unrecorded
        self.edited: set[str] = set()
        """The steps whose definitions differ. With each come its containers."""
        self._has_new_input = False
        self._resets: list[TreeNode] = []
        self._asked_again: list[str] = []
        self._is_edited, self._does_the_same = lru_cache(None)(is_edited), lru_cache(None)(does_the_same)

    def adapt(self, plan: Plan, version: int, run_input: str | None) -> None:
        """`run_input` replaces the run's, if the new plan's schema has changed it."""
        tree = self._tree
        self._has_new_input = run_input is not None
        self._compare_children(tree.root, plan.as_node, plan.as_node)
        self._retry_failures()
        for tree_node in self._resets:
            for each in (tree_node, *tree_node.within()):
                each.step.state.keeps_key = False  # Another call needs another idempotency key.
            reset_step(tree, tree_node, self._now, self._by)
        tree.plan, tree.root.node, tree.run.version = plan, plan.as_node, version
        if run_input is not None:
            tree.run.input = tree.root.step.input = run_input
        tree.expand(tree.root)
        for tree_node in tree.root.within():
            if tree_node.step.name in tree.changed:
                tree.touch(tree_node)

    def renew_tasks(self) -> None:
        """Replaces the open tasks that no longer fit their policies. Call it after the `Rechecker`."""
        for name in self._asked_again:
            if (tree_node := self._tree.get(name)) and _is_asking(tree_node.step):
                if tree_node.step.state.is_stale and tree_node.node.review and tree_node.node.review.routing:
                    reset_step(self._tree, tree_node, self._now, self._by)  # Its route cannot be known yet.
                else:
                    self._ask_again(tree_node)

    def _compare_children(self, container: TreeNode, new: NodePlan, written: NodePlan) -> None:
        """`written` is the node of the new flow that `new` is part of, as an item is part of its map."""
        for child in container.children:
            if new.flow and not (
                self._has_new_input or self._is_edited(container.plan, new.flow, child.node.name)
            ):
                continue
            self.edited.add(child.step.name)
            node = node_in(new, child)
            if node and self._does_the_same(child.node, node) and _result_suits(child, node):
                owner = node if new.flow else written
                note_reads(self._tree, child, node, owner.decisions_read)
                self._follow_policy(child, node)
                self._compare_children(child, node, owner)
            else:
                self._resets.append(child)

    def _follow_policy(self, tree_node: TreeNode, new: NodePlan) -> None:
        tree, old, step = self._tree, tree_node.node, tree_node.step
        if (old.review or new.review) and policy(old) != policy(new):
            if step.name in self._unrecorded:  # The worker then drops a call that the new policy may hold.
                key_epoch = _key_epoch(step)
                tree.touch(tree_node).epoch += 1
                step.state.key_epoch = key_epoch
            if _is_asking(step) and needs_new_task(old, new) and not is_in_doubt(step):
                self._asked_again.append(step.name)
            is_unused = step.status is not StepStatus.SUCCEEDED and not step.state.is_expanded
            if step.state.approved and is_unused and asks_for_more(policy(new), policy(old)):
                tree.touch(tree_node).state.approved = False

    def _retry_failures(self) -> None:
        """Unlike a rerun, it leaves the failed steps their inputs, approvals and idempotency keys."""
        tree = self._tree
        for cause in tree.root.root_causes():
            if cause.step.is_rejected:
                continue
            for container in cause.containers():
                reopen_container(tree, container, self._now, self._by)
            step = cause.step
            if step.state.is_expanded:
                reopen_container(tree, cause, self._now, self._by)
                continue
            key_epoch, before = _key_epoch(step), step.state
            archive_step(tree, cause, self._now, self._by, keep_input=True)
            step.started_at, step.attempts, step.state.key_epoch = None, 0, key_epoch
            step.state.is_stale = before.is_stale

    def _ask_again(self, tree_node: TreeNode) -> None:
        """Opens a new task for the same question, under the new policy. Nothing is executed again."""
        tree, step = self._tree, tree_node.step
        if was_cancelled := step.status is StepStatus.CANCELLED:
            revive_step(tree, tree_node, self._now)
        pause = step.pause
        pause_step(
            tree,
            tree_node,
            Reason(pause["reason"]),
            self._now,
            proposal=step.state.proposal,
            source=Source(pause.get("source", Source.TOOL)),
            prompt=pause["prompt"] if pause["reason"] == Reason.REQUESTED else "",
            confidence=pause["confidence"],
        )
        if was_cancelled:
            cancel_step(tree, tree_node, self._now)


def _is_asking(step: StepData) -> bool:
    return StepStatus.WAITING in (step.status, step.state.status_before_cancel)


def _key_epoch(step: StepData) -> int:
    return step.epoch if step.state.key_epoch is None else step.state.key_epoch


def _result_suits(tree_node: TreeNode, new: NodePlan) -> bool:
    """Whether the new node could have given the step's result, as far as its fallback and its schema tell."""
    old, step = tree_node.node, tree_node.step
    if step.state.uses_fallback and not is_same_use(old.fallback_use, new.fallback_use):
        return False
    if step.source is Source.FALLBACK and not (step.state.uses_fallback or new.fallback_output):
        return False
    schema = new.output_schema
    if not schema or step.status not in SETTLED or step.reference("output") is None:
        return True
    is_same = old.output_schema is not None and old.output_schema.source == schema.source
    return is_same or not schema.faults(step.result)
