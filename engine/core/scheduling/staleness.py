"""After a new output or a move, a step executes again only if what it reads has changed."""

from collections.abc import Sequence
from contextlib import suppress

from engine.core.definition.plan import NodePlan
from engine.core.errors import InvalidInput, ToolError
from engine.core.scheduling.changes import (
    reopen_container,
    reset_step,
    revive_within,
    save_correction,
    take_input,
)
from engine.core.scheduling.containers import names_read_beside_input
from engine.core.scheduling.evaluation import evaluate
from engine.core.scheduling.gates import has_acted
from engine.core.scheduling.inputs import ResolvedInput, missing, read
from engine.core.scheduling.refilling import refill_container
from engine.core.scheduling.run_values import decision_value
from engine.core.scheduling.step_state import EarlierReads
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Source, StepStatus
from engine.core.values import digest, load

_DECISION = "run.decisions."


def recheck_step(tree: Tree, tree_node: TreeNode, now: float, by: str | None = None) -> None:
    """Keeps a stale step as it is, or resets it. Its dependencies must have settled."""
    step = tree.touch(tree_node)
    step.state.is_stale = False
    try:
        resolved = read(tree, tree_node)
        if resolved and _fallback_changed(tree, tree_node):
            reset_step(tree, tree_node, now, by)
            return
    except (ToolError, InvalidInput):
        reset_step(tree, tree_node, now, by)
        return
    if _must_ask_again(tree_node):
        reset_step(tree, tree_node, now, by)
        return
    if _unchanged(tree, tree_node, resolved):
        return
    if (
        resolved is None
        or not step.state.is_expanded
        or (tree_node.node.review and tree_node.node.review.before)
    ):
        reset_step(tree, tree_node, now, by)
        return
    reopen_container(tree, tree_node, now, by)
    save_correction(step)
    take_input(step, resolved.input)
    step.state.dependency_digest, step.state.reads_before_move = resolved.dependency_digest, None
    refill_container(tree, tree_node, step.input or resolved.input, now)
    revive_within(tree, tree_node, now)


def is_current(tree: Tree, tree_node: TreeNode) -> bool:
    """Whether the step would read now what it has read. Its dependencies must have settled."""
    try:
        resolved = read(tree, tree_node)
        return not (resolved and _fallback_changed(tree, tree_node)) and _unchanged(tree, tree_node, resolved)
    except (ToolError, InvalidInput):
        return False


def note_reads(tree: Tree, tree_node: TreeNode, new: NodePlan, new_decisions: Sequence[str]) -> None:
    """Call it before a move gives the step this node, which reads the decisions on those nodes.

    What only one of the versions reads beside the input is then no change. So a new review rule, for one,
    does not execute a finished step again.
    """
    old, path = tree_node.node, (tree_node, *tree_node.containers())
    owner = next(each for each in path if each.parent is tree_node.enclosing_flow)
    names = [*names_read_beside_input(old), *(_DECISION + name for name in owner.node.decisions_read)]
    new_names = [*names_read_beside_input(new), *(_DECISION + name for name in new_decisions)]
    if names == new_names and bool(old.review) == bool(new.review):
        return
    _note_reads(tree, tree_node, [name for name in names if name in new_names])


def note_input_decides(tree: Tree, tree_node: TreeNode) -> None:
    """Spares the step's next recheck what only its review reads, such as who gave an earlier approval."""
    _note_reads(tree, tree_node, [])


def _note_reads(tree: Tree, tree_node: TreeNode, names: list[str]) -> None:
    path = (tree_node, *tree_node.containers())
    if tree_node.step.reference("input") is None or any(each.step.state.is_stale for each in path):
        return  # It has read nothing, or values that have since been replaced.
    with suppress(ToolError, InvalidInput):  # A model's call whose arguments were unusable.
        reads = EarlierReads(names=names, digest=_digest_of_reads(tree, tree_node, names))
        tree.touch(tree_node).state.reads_before_move = reads


def _digest_of_reads(tree: Tree, tree_node: TreeNode, names: list[str]) -> str:
    flow, dictated = tree_node.enclosing_flow, tree_node.parent.kind.dictated_input(tree_node)
    values = [
        decision_value(tree, member) if name.startswith(_DECISION) else member.step.result
        for name in names
        if (member := flow.members.get(name.removeprefix(_DECISION)))
    ]
    given = flow.flow_input if "input" in names and flow.step.name else None
    return digest([dictated[1] if dictated else missing(tree_node), values, given])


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


def _unchanged(tree: Tree, tree_node: TreeNode, resolved: ResolvedInput | None) -> bool:
    step = tree_node.step
    before = step.uncorrected_input
    if before is None:  # It has not begun, was skipped, or could not work out its input.
        if step.status is StepStatus.PENDING and step.input is None:
            return True
        return resolved is None and step.status in (StepStatus.SKIPPED, StepStatus.SUCCEEDED)
    if resolved is None:
        return False
    reads = step.state.reads_before_move
    if reads and reads["digest"] == _digest_of_reads(tree, tree_node, reads["names"]):
        state = tree.touch(tree_node).state
        state.dependency_digest, state.reads_before_move = resolved.dependency_digest, None
    if resolved.dependency_digest != step.state.dependency_digest:
        return False
    return resolved.input == before or digest(load(resolved.input)) == digest(load(before))
