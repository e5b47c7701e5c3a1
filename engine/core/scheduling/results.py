"""What becomes of an attempt's outcome: a failure goes through retry, then fallback, then review."""

from engine.core.definition.sections import LONGEST_WAIT
from engine.core.errors import InvalidInput, ToolError
from engine.core.scheduling.changes import fail_step, finish_step, requeue_step
from engine.core.scheduling.effects import has_finished_once_call, is_in_doubt, is_once, refuses_output
from engine.core.scheduling.evaluation import checked_output, evaluate
from engine.core.scheduling.event_waits import begin_event_wait
from engine.core.scheduling.outcomes import (
    Failed,
    Interrupted,
    NotBegun,
    Outcome,
    Postponed,
    SharedChanges,
    Succeeded,
)
from engine.core.scheduling.pausing import draw, pause_in_doubt, pause_step, reason_to_pause
from engine.core.scheduling.step_forms import form_failure
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Effect, Reason, Source, StepStatus
from engine.core.values import JsonObject, dump, encode_object, load

_ERRORS_KEPT = 10
_LONGEST_BACKOFF = 3600.0
_WORKER_LOST = Failed(
    "unknown_outcome",
    "The worker stopped during the call, which may or may not have taken effect.",
    in_doubt=True,
)


def record_outcome(tree: Tree, tree_node: TreeNode, outcome: Outcome, now: float) -> None:
    step = tree_node.step
    state = step.state
    if once := state.once_call_begun:
        state.once_call_begun = False
    if isinstance(outcome, Postponed):
        requeue_step(tree, tree_node, now + outcome.seconds).state.memo = outcome.memo
        if outcome.event:
            begin_event_wait(step, outcome.event, now)
        return
    if isinstance(outcome, NotBegun):
        if not step.attempts and state.memo is None and not (state.uses_fallback or state.in_doubt):
            step.started_at = None
        requeue_step(tree, tree_node)
        return
    if isinstance(outcome, Interrupted):
        if tree_node.use and tree_node.use.idempotent:
            requeue_step(tree, tree_node).state.in_doubt = True
            return
        if not once:
            requeue_step(tree, tree_node)
            return
        outcome = _WORKER_LOST
    if state.memo is not None:
        state.memo = None
    if _may_have_acted(tree_node, outcome):
        state.may_have_acted = True
    fallback = step.state.uses_fallback
    step.attempts += not fallback
    if not isinstance(outcome, Failed) and outcome.shared:
        outcome = _share(tree, outcome.shared) or outcome
    if isinstance(outcome, Succeeded):
        if state.in_doubt:
            state.in_doubt = False
        source = Source.FALLBACK if fallback else Source.CACHE if outcome.cached else Source.TOOL
        offer_output(tree, tree_node, outcome.output, source, now)
    elif isinstance(outcome, Failed):
        _record_failure(tree, tree_node, outcome, now)
    elif step.state.in_doubt:
        pause_in_doubt(tree, tree_node, now)
    elif failure := form_failure(tree_node):
        fall_back_or_fail(tree, tree_node, failure, now)
    else:
        _keep_error(step, None)
        proposal, prompt, confidence = outcome.proposal, outcome.prompt, outcome.confidence
        pause_step(
            tree, tree_node, Reason.REQUESTED, now, proposal=proposal, prompt=prompt, confidence=confidence
        )


def _may_have_acted(tree_node: TreeNode, outcome: Outcome) -> bool:
    """Whether a `once` call that a model asked for has ended without a result, but perhaps with an effect."""
    if isinstance(outcome, Succeeded) or not is_once(tree_node):
        return False
    if isinstance(outcome, Failed) and not outcome.in_doubt:
        refuses_input = outcome.kind == "validation" and outcome.message.startswith("input")
        if outcome.retryable or refuses_input or outcome.kind in ("permission", "quota"):
            return False
    return any(each.node.calls for each in tree_node.containers())


def _record_failure(tree: Tree, tree_node: TreeNode, failure: Failed, now: float) -> None:
    step, once = tree_node.step, is_once(tree_node)
    idempotent = bool(tree_node.use and tree_node.use.idempotent)
    if failure.in_doubt and (once or idempotent or failure.retryable or failure is _WORKER_LOST):
        step.state.in_doubt = True
    if not step.state.uses_fallback and (delay := _retry_delay(tree, tree_node, failure, once)) is not None:
        _keep_error(step, failure)
        requeue_step(tree, tree_node, now + delay)
    elif step.state.in_doubt:
        _keep_error(step, failure)
        pause_in_doubt(tree, tree_node, now)
    elif once and refuses_output(failure.kind, failure.message) and tree_node.node.fallback_use:
        fail_without_fallback(
            tree, tree_node, failure, now
        )  # The work is done, and the fallback would do it again.
    else:
        fall_back_or_fail(tree, tree_node, failure, now)


def offer_output(tree: Tree, tree_node: TreeNode, output: str, source: Source, now: float) -> None:
    """Finishes the step with a machine's output, unless the node's review policy wants a person to see it."""
    _keep_error(tree_node.step, None)
    if tree_node.node.review or tree_node.step.state.decided_output is not None:
        value = load(output)
        try:
            reason = reason_to_pause(tree, tree_node, value)
        except ToolError as error:
            fail_without_fallback(tree, tree_node, Failed.by(error), now, proposal=value)
            return
        if reason:
            pause_step(tree, tree_node, reason, now, proposal=value, source=source)
            return
    finish_step(tree, tree_node, StepStatus.SUCCEEDED, now, output, source)


def fall_back_or_fail(tree: Tree, tree_node: TreeNode, failure: Failed, now: float) -> None:
    """Handles a failure that will not be retried: by the node's fallback, or else by review or failing."""
    node, step = tree_node.node, tree_node.step
    if failure.kind in ("rejected", "bad_call"):
        fail_step(tree, tree_node, failure, now)
        return
    if not step.state.uses_fallback and _bars_fallback(tree_node):
        fail_without_fallback(tree, tree_node, failure, now)
        return
    if node.fallback_use and not step.state.uses_fallback and step.input is not None:
        _keep_error(step, failure)
        requeue_step(tree, tree_node).state.uses_fallback = True
        return
    if node.fallback_output:
        _keep_error(step, failure)
        try:
            output = checked_output(node, evaluate(tree, tree_node, node.fallback_output))
        except (ToolError, InvalidInput) as error:
            failure = Failed.by(error)
        else:
            offer_output(tree, tree_node, output, Source.FALLBACK, now)
            return
    fail_without_fallback(tree, tree_node, failure, now)


def _bars_fallback(tree_node: TreeNode) -> bool:
    """Whether a fallback would go past a sub-flow's approval, or do again what it or an agent has done."""
    node = tree_node.node
    if not (node.flow or node.agent) or not (node.fallback_use or node.fallback_output):
        return False
    if node.flow and node.flow.needs_approval:
        return True
    return bool(node.fallback_use and node.fallback_use.effect is not Effect.NONE) and any(
        has_finished_once_call(each) or is_in_doubt(each.step) or each.step.state.once_call_begun
        for each in tree_node.within()
    )


def fail_without_fallback(
    tree: Tree, tree_node: TreeNode, failure: Failed, now: float, proposal: JsonObject | None = None
) -> None:
    _keep_error(tree_node.step, failure)
    if tree_node.node.review and tree_node.node.review.policy.on_error:
        pause_step(tree, tree_node, Reason.ERROR, now, proposal=proposal)
    else:
        fail_step(tree, tree_node, failure, now)


def _retry_delay(tree: Tree, tree_node: TreeNode, failure: Failed, once: bool) -> float | None:
    step, retry = tree_node.step, tree_node.node.retry
    made = step.attempts - (step.state.attempts_before_retry or 0)
    if made >= retry.attempts or failure.retryable is False or (once and not failure.retryable):
        return None
    delay = min(retry.backoff * 2.0 ** min(made - 1, 64), max(retry.backoff, _LONGEST_BACKOFF))
    jitter = 1 + draw(tree.run.id, step.name, step.attempts) / 4
    return min(max(delay * jitter, failure.retry_after), LONGEST_WAIT)


def _keep_error(step: StepData, failure: Failed | None) -> None:
    """Sets the step's error, and moves its previous one to `earlier_errors`."""
    if step.error:
        step.state.earlier_errors = [*step.state.earlier_errors, load(step.error)][-_ERRORS_KEPT:]
    step.error = dump(failure.as_json()) if failure else None


def _share(tree: Tree, changes: SharedChanges) -> Failed | None:
    shared = load(tree.run.shared_data or "{}") | changes.written
    for key in changes.removed:
        shared.pop(key, None)
    try:
        tree.run.shared_data = encode_object(shared, "shared_data")
    except InvalidInput as error:
        return Failed.by(error)
    return None
