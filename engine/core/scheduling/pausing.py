"""Decides whether a step needs a person, and pauses it with what its task will show."""

import hashlib
import math

from engine.core.definition.sections import Review
from engine.core.errors import ToolError, printable
from engine.core.expressions.values import as_text
from engine.core.scheduling.evaluation import condition_is_met, evaluate
from engine.core.scheduling.outcomes import Failed
from engine.core.scheduling.paths import node_path
from engine.core.scheduling.rejected_items import was_rejected_before
from engine.core.scheduling.routing import route
from engine.core.scheduling.step_state import Pause
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.suppliers import suppliers_of
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Reason, Source, StepStatus
from engine.core.values import JsonObject, digest, dump, load

NO_POLICY = Review()
"""For the pauses that need no `review`: a tool's own request, and an unknown outcome."""

_REASONS_THAT_REVEAL_AUDITS = (
    Reason.AUDIT,
    Reason.LOW_CONFIDENCE,
    Reason.RULE,
    Reason.REQUESTED,
    Reason.WITHDRAWN,
)
_MOST_EARLIER_WAITS = 20
_RESTORED = Failed(
    "restored", "The database was restored from a backup, after which this call may have been made.", None
)


def policy_of(tree_node: TreeNode) -> Review:
    return tree_node.node.review.policy if tree_node.node.review else NO_POLICY


def needs_approval(tree: Tree, tree_node: TreeNode) -> bool:
    """Raises `ToolError` if `review.before` cannot be evaluated."""
    before, state = tree_node.node.review and tree_node.node.review.before, tree_node.step.state
    if not before or state.approved:
        return False
    if was_rejected_before(tree_node):
        tree.touch(tree_node).state.must_ask = True
    # The condition reads the flow's own values, and so says nothing of an input that a person gave.
    by_person = state.input_is_corrected or _may_inherit_correction(tree_node)
    return by_person or tree_node.must_ask or condition_is_met(tree, tree_node, before)


def _may_inherit_correction(tree_node: TreeNode) -> bool:
    """Whether it is a round, whose input is made from an earlier one to which a person gave a value."""
    loop = tree_node.parent.step.state
    return tree_node.parent.node.loop is not None and (loop.input_is_corrected or loop.child_was_corrected)


def reason_to_pause(tree: Tree, tree_node: TreeNode, output: JsonObject) -> Reason | None:
    """Raises `ToolError` if the rule cannot be evaluated."""
    if reason := _reason_in_policy(tree, tree_node, output):
        return reason
    decided = tree_node.step.state.decided_output
    return Reason.RULE if decided is not None and decided != digest(output) else None


def _reason_in_policy(tree: Tree, tree_node: TreeNode, output: JsonObject) -> Reason | None:
    review = tree_node.node.review
    if review is None or tree_node.node.loop:  # A loop's output is a round's, which has had its review.
        return None
    confidence = as_confidence(output.get("confidence"))
    if _is_drawn(tree, tree_node):
        return Reason.AUDIT
    if review.policy.below is not None and (confidence is None or confidence < review.policy.below):
        return Reason.LOW_CONFIDENCE
    if review.when and condition_is_met(tree, tree_node, review.when, output=output, confidence=confidence):
        return Reason.RULE
    if tree.run.withdrawn and node_path(tree_node) in tree.run.withdrawn:
        return Reason.WITHDRAWN
    has_rule = review.when or review.policy.below is not None
    return Reason.RULE if has_rule and tree_node.node.is_gate and tree_node.must_ask else None


def pause_in_doubt(tree: Tree, tree_node: TreeNode, now: float) -> None:
    """Asks a person whether a call took effect."""
    tree_node.step.state.in_doubt = False
    pause_step(tree, tree_node, Reason.UNKNOWN_OUTCOME, now)


def pause_after_restore(tree: Tree, tree_node: TreeNode, now: float) -> None:
    tree_node.step.error, tree_node.step.state.had_effect = dump(_RESTORED.as_json()), True
    pause_in_doubt(tree, tree_node, now)


def waits_after_restore(step: StepData) -> bool:
    return step.status is StepStatus.WAITING and load(step.error or "{}").get("kind") == _RESTORED.kind


def pause_step(
    tree: Tree,
    tree_node: TreeNode,
    reason: Reason,
    now: float,
    *,
    proposal: JsonObject | None = None,
    source: Source = Source.TOOL,
    prompt: str = "",
    confidence: object = None,
) -> None:
    step, policy = tree.touch(tree_node), policy_of(tree_node)
    if confidence is None and proposal:
        confidence = proposal.get("confidence")
    score = as_confidence(confidence)
    pause = Pause(
        reason=reason.value,
        prompt=prompt or _prompt(tree, tree_node, proposal, score),
        queue=policy.queue,
        confidence=score,
        at=now,
    )
    step.state.proposal = proposal
    if proposal is not None:
        pause["source"] = source.value
    if policy.audit and reason in _REASONS_THAT_REVEAL_AUDITS:
        pause["neutral"] = True
    if reason is not Reason.APPROVAL and _is_drawn(tree, tree_node):
        own = reason is Reason.AUDIT and source is not Source.FALLBACK
        pause["drawn"], pause["passable"] = True, own and not _meets_rule(tree, tree_node, proposal, score)
    if tree_node.node.review and (tree_node.node.review.is_routed or suppliers_of(tree_node)):
        route(tree, tree_node, pause, proposal)
    elif isinstance(policy.deadline, int | float):
        pause["until"] = now + policy.deadline
    _keep_last_wait(step)
    step.state.pause, step.state.ticket = pause, step.state.ticket + 1
    step.status, step.wake_at = StepStatus.WAITING, pause.get("until") if policy.on_deadline else None


def _keep_last_wait(step: StepData) -> None:
    state = step.state
    if state.pause and state.decision and state.decision.get("ticket") == state.ticket:
        waits = [*state.earlier_waits, [state.pause["at"], state.decision["at"]]]
        state.earlier_waits = waits[-_MOST_EARLIER_WAITS:]


def as_confidence(value: object) -> float | None:
    """The value if it is a number."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 1e300 and math.isfinite(value) else None


def draw(*key: object) -> float:
    """A number in [0, 1) that is as good as random, and the same whenever it is drawn for one key."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=6).digest()) / 2**48


def _is_drawn(tree: Tree, tree_node: TreeNode) -> bool:
    share = policy_of(tree_node).audit
    return bool(share) and draw(tree.run.id, tree_node.step.name, "audit") < share


def _meets_rule(tree: Tree, tree_node: TreeNode, output: JsonObject | None, confidence: float | None) -> bool:
    rule = tree_node.node.review.when if tree_node.node.review else None
    try:
        return bool(rule and condition_is_met(tree, tree_node, rule, output=output, confidence=confidence))
    except ToolError:
        return True  # Had the step not been drawn, this error would have stopped it too.


def _prompt(tree: Tree, tree_node: TreeNode, proposal: JsonObject | None, confidence: float | None) -> str:
    review = tree_node.node.review
    if review is None or review.prompt is None:
        return ""
    if proposal is None and "output" in review.prompt.names:
        return ""  # It would ask about "null". The page has a question of its own for each reason.
    try:
        return printable(
            as_text(evaluate(tree, tree_node, review.prompt, output=proposal, confidence=confidence))
        )
    except (ToolError, TypeError, ValueError) as error:
        # The step needs a person either way, so a bad prompt must not cost it its task.
        return printable(f"The prompt could not be written. {error}")
