"""After an output was replaced, a descendant executes again only if what it reads has changed."""

from engine.core.errors import InvalidInput, ToolError
from engine.core.scheduling.changes import (
    reopen_container,
    reset_step,
    revive_within,
    save_correction,
    take_input,
)
from engine.core.scheduling.evaluation import evaluate
from engine.core.scheduling.gates import has_acted
from engine.core.scheduling.inputs import ResolvedInput, read
from engine.core.scheduling.refilling import refill_container
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Source, StepStatus
from engine.core.values import digest, load


def recheck_step(tree: Tree, tree_node: TreeNode, now: float) -> None:
    """Keeps a stale step as it is, or resets it. Its dependencies must have settled."""
    step = tree.touch(tree_node)
    step.state.is_stale = False
    try:
        resolved = read(tree, tree_node)
        if resolved and _fallback_changed(tree, tree_node):
            reset_step(tree, tree_node, now)
            return
    except (ToolError, InvalidInput):
        reset_step(tree, tree_node, now)
        return
    if _must_ask_again(tree_node):
        reset_step(tree, tree_node, now)
        return
    if _unchanged(tree_node, resolved):
        return
    if (
        resolved is None
        or not step.state.is_expanded
        or (tree_node.node.review and tree_node.node.review.before)
    ):
        reset_step(tree, tree_node, now)
        return
    reopen_container(tree, tree_node, now)
    save_correction(step)
    take_input(step, resolved.input)
    step.state.dependency_digest = resolved.dependency_digest
    refill_container(tree, tree_node, step.input or resolved.input, now)
    revive_within(tree, tree_node, now)


def _must_ask_again(tree_node: TreeNode) -> bool:
    """A gate's answer does not cover a value that was given by hand since, even one that it does not read."""
    return (
        tree_node.must_ask
        and any(node.is_gate for node in tree_node.node.nested())
        and not has_acted(tree_node)
    )


def _fallback_changed(tree: Tree, tree_node: TreeNode) -> bool:
    """Whether the step took a fallback output that would now come out otherwise."""
    step, fallback = tree_node.step, tree_node.node.fallback_output
    proposed_by = step.state.pause.get("source") if step.state.pause else None
    if fallback is None or Source.FALLBACK not in (step.source, proposed_by):
        return False
    taken = step.result if step.source is Source.FALLBACK else step.state.proposal
    return digest(evaluate(tree, tree_node, fallback)) != digest(taken)


def _unchanged(tree_node: TreeNode, resolved: ResolvedInput | None) -> bool:
    step = tree_node.step
    before = step.uncorrected_input
    if before is None:  # It has not begun, was skipped, or could not work out its input.
        if step.status is StepStatus.PENDING and step.input is None:
            return True
        return resolved is None and step.status in (StepStatus.SKIPPED, StepStatus.SUCCEEDED)
    if resolved is None or resolved.dependency_digest != step.state.dependency_digest:
        return False
    return resolved.input == before or digest(load(resolved.input)) == digest(load(before))
