"""Sending a step back: a retry with a comment, which the step's tool then finds in `context.feedback`."""

from collections.abc import Iterator

from engine.core.definition.plan import Kind
from engine.core.errors import Fault, TooLarge
from engine.core.limits import LIMITS
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree_node import TreeNode
from engine.core.values import JsonObject, dump

_WRITTEN_BY_THE_AUTHOR = (Kind.FLOW, Kind.MAP, Kind.LOOP)
"""The containers whose steps are the same the next time. A model may make quite other calls."""


def check_feedback_size(step: StepData, comment: str) -> None:
    if comment.strip() and len(dump(_with_comment(step, comment)).encode()) > LIMITS.max_value_bytes:
        message = (
            f"The step's drafts and comments would be over {LIMITS.describe('max_value_bytes')}. "
            "Edit the draft, or retry without a comment."
        )
        raise TooLarge(Fault(("comment",), message))


class SendingBack:
    """Notes the drafts before a retry discards them, so that `deliver` can store them after it.

    A sub-flow has no tool of its own. So each tool in it that executes again gets the comment, together with
    its own earlier output. A retry without a comment keeps earlier comments.
    """

    def __init__(self, tree_node: TreeNode, comment: str) -> None:
        self._step, has_comment = tree_node.step, bool(comment.strip())
        self._feedback = [
            (step, step.epoch, _with_comment(step, comment) if has_comment else step.state.feedback)
            for step in (each.step for each in (tree_node, *_tools_within(tree_node)))
        ]

    def deliver(self) -> None:
        for step, epoch, feedback in self._feedback:
            if feedback and (step is self._step or step.epoch != epoch):
                step.state.feedback = feedback


def _with_comment(step: StepData, comment: str) -> list[JsonObject]:
    draft = step.state.proposal if step.output is None else step.result
    return [*step.state.feedback, {"output": draft, "comment": comment}]


def _tools_within(container: TreeNode) -> Iterator[TreeNode]:
    if container.node.kind in _WRITTEN_BY_THE_AUTHOR:
        for child in container.children:
            if (child.node.use or child.node.agent) and child.step.input is not None:
                yield child
            yield from _tools_within(child)
