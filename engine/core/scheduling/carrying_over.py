"""What outlasts the retry of a container, for the steps in it: their keys, and what people decided."""

from collections.abc import Iterable

from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action, Reason, Source, StepStatus
from engine.core.values import digest

_NO_OUTPUT = ""
"""Stands for a rejection, with which no output agrees."""


def carry_over(tree: Tree, tree_nodes: Iterable[TreeNode]) -> None:
    """Marks the steps that the retry may replace, now or once it turns out that what they read has changed.

    Whoever retries a container confirms none of their effects, and may have no right to decide their tasks.
    """
    for tree_node in tree_nodes:
        step = tree_node.step
        if step.started_at is not None and (tree_node.node.use or tree_node.node.fallback_use):
            tree.touch(tree_node).state.keeps_key = True
        if step.source is Source.HUMAN:
            tree.touch(tree_node).state.decided_output = digest(step.result)
        elif step.is_rejected and step.pause["reason"] != Reason.APPROVAL:
            tree.touch(tree_node).state.decided_output = _NO_OUTPUT
        if step.state.input_is_corrected and step.state.approved:
            tree.touch(tree_node).state.must_ask = True


def rests_on_person(step: StepData) -> bool:
    """Whether a person gave, approved or corrected the result of this finished step."""
    decision = step.state.decision
    decided = decision is not None and decision["by"] is not None and decision["action"] != Action.RETRY
    return step.status is StepStatus.SUCCEEDED and (decided or step.state.input_is_corrected)
