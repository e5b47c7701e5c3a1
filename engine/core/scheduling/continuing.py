"""A person's retry of an agent. It goes on from its conversation, so that it repeats no call."""

from engine.core.scheduling.changes import reopen_container, requeue_step, reset_step, revive_within
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.scheduling.turns import has_calls
from engine.core.states import StepStatus


def can_continue(tree_node: TreeNode) -> bool:
    return tree_node.node.agent is not None and tree_node.step.state.is_expanded


def continue_agent(tree: Tree, agent: TreeNode, comment: str, by: str | None, now: float) -> None:
    """It goes on after its last request, or makes that again if it failed or its answer has no comment."""
    step = requeue_step(tree, agent)
    step.status, step.state.attempts_before_retry = StepStatus.RUNNING, step.attempts
    step.state.uses_fallback, step.state.proposal = False, None
    last, comment = agent.child(step.state.current_child), comment if comment.strip() else ""
    if last.node.use is None and last.step.state.is_expanded:
        reopen_container(tree, last, now, by)  # Its calls have settled, and their replies were too large.
    elif last.step.status is StepStatus.SUCCEEDED and (comment or has_calls(last.step)):
        tree.touch(last).state.follow_up = comment
    else:
        feedback = [*last.step.state.feedback, *([{"output": None, "comment": comment}] if comment else [])]
        reset_step(tree, last, now, by)
        last.step.state.feedback = feedback or ()
    revive_within(tree, agent, now)
