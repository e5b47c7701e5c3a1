"""The elementary changes of a step's state. Every other module composes these."""

from engine.core.scheduling.effects import is_in_doubt, may_have_had_effect
from engine.core.scheduling.outcomes import Failed
from engine.core.scheduling.pausing import pause_in_doubt
from engine.core.scheduling.rejected_items import remember_rejection
from engine.core.scheduling.step_state import Correction
from engine.core.scheduling.steps import ReplacedResult, StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Reason, RunStatus, Source, StepStatus, WaitKind
from engine.core.values import digest, dump, load


def finish_step(
    tree: Tree,
    tree_node: TreeNode,
    status: StepStatus,
    now: float,
    output: str | None = None,
    source: Source | None = None,
) -> StepData:
    step = tree.touch(tree_node)
    step.status, step.output, step.source, step.finished_at, step.wake_at = status, output, source, now, None
    step.error = None
    return step


def fail_step(tree: Tree, tree_node: TreeNode, failure: Failed, now: float) -> None:
    finish_step(tree, tree_node, StepStatus.FAILED, now).error = dump(failure.as_json())


def requeue_step(tree: Tree, tree_node: TreeNode, wake_at: float | None = None) -> StepData:
    step = tree.touch(tree_node)
    step.status, step.wake_at = StepStatus.PENDING, wake_at
    return step


def cancel_step(tree: Tree, tree_node: TreeNode, now: float) -> None:
    """Cancels the step, unless an outcome of its is unknown: then its task stays open, or opens now."""
    if is_in_doubt(tree_node.step):
        if tree_node.step.status is not StepStatus.WAITING:
            pause_in_doubt(tree, tree_node, now)
        return
    step = tree.touch(tree_node)
    step.state.status_before_cancel, step.state.admitted = step.status.value, None
    step.status, step.finished_at = StepStatus.CANCELLED, now


def cancel_within(tree: Tree, container: TreeNode, now: float) -> None:
    """Cancels the steps under way in a container. A `once` call that has begun may finish."""
    for tree_node in container.within():
        step = tree_node.step
        begun = step.status is StepStatus.PENDING and step.reference("input") is not None
        if (
            begun or step.status in (StepStatus.RUNNING, StepStatus.WAITING)
        ) and not step.state.once_call_begun:
            cancel_step(tree, tree_node, now)


def revive_step(tree: Tree, tree_node: TreeNode, now: float) -> None:
    """Returns a cancelled step to the status that it had. A call that was running will be made again."""
    step = tree.touch(tree_node)
    was = StepStatus(step.state.status_before_cancel or "")
    step.state.status_before_cancel = None
    step.status = StepStatus.PENDING if was is StepStatus.RUNNING and tree_node.use else was
    step.finished_at = None
    if step.waits_for is WaitKind.EVENT:  # No event could reach it while cancelled, so its time starts again.
        step.state.event = None
    if was is StepStatus.WAITING and "until" in (pause := step.pause):
        # The deadline starts again, as nobody could decide the task while it was cancelled.
        pause["at"], pause["until"] = now, now + pause["until"] - pause["at"]
        step.wake_at = pause["until"] if pause.pop("suspended", False) or step.wake_at else None


def revive_within(tree: Tree, container: TreeNode, now: float) -> None:
    for tree_node in tree.live(container):
        if tree_node.step.status is StepStatus.CANCELLED:
            revive_step(tree, tree_node, now)


def archive_step(
    tree: Tree, tree_node: TreeNode, now: float, by: str | None, *, keep_input: bool = False
) -> StepData:
    """Moves a step's result into its history, and leaves it pending. See `StepState.after_rerun`."""
    step = tree.touch(tree_node)
    if tree_node.index is not None and tree_node.index < tree_node.parent.step.state.current_child:
        tree.touch(tree_node.parent).state.current_child = tree_node.index  # A loop goes on from here.
    if may_have_had_effect(tree_node):
        step.state.had_effect = True
    if step.is_rejected and step.pause["reason"] == Reason.APPROVAL:
        step.state.must_ask = True
        remember_rejection(tree, tree_node)
    if step.status is not StepStatus.PENDING or step.attempts:
        facts = {
            "status": step.status.value,
            "source": step.source,
            "attempts": step.attempts,
            "decision": step.state.decision,
            "finished_at": step.finished_at,
            "replaced_at": now,
            "replaced_by": by,
        }
        earlier = ReplacedResult(
            facts=facts,
            input=step.reference("input"),
            output=step.reference("output"),
            proposal=step.state.unloaded_proposal or step.state.proposal,
            error=step.error,
        )
        step.replaced = (*step.replaced, earlier)
    key_epoch = step.epoch if step.state.key_epoch is None else step.state.key_epoch
    step.state = step.state.after_rerun(keep_input=keep_input)
    if step.state.keeps_key:
        step.state.key_epoch = key_epoch
    step.status, step.epoch = StepStatus.PENDING, step.epoch + 1
    step.output = step.source = step.error = step.finished_at = step.wake_at = None
    return step


def reset_step(tree: Tree, tree_node: TreeNode, now: float, by: str | None = None) -> None:
    """Makes a step and all inside it start afresh. A person's input is saved, as it may apply again."""
    for each in (tree_node, *tree_node.within()):
        save_correction(each.step)
        step = archive_step(tree, each, now, by)
        step.input, step.started_at, step.attempts = None, None, 0
        if step.state.had_effect:  # Its containers record this too, as the step may leave the tree.
            for container in each.containers():
                tree.touch(container).state.had_effect = True
    tree.detach(tree_node)


def give_input(step: StepData, given: str | None) -> StepData:
    """Replaces the input with a person's, if there is one, and remembers the definition's."""
    if given is not None and given != step.input:
        step.state.original_input = step.uncorrected_input
        step.state.input_is_corrected = True
        step.input = given
    return step


def save_correction(step: StepData) -> None:
    """Keeps a person's input for `take_input`, before the step's input is worked out again."""
    original = step.state.original_input
    step.state.input_is_corrected, step.state.original_input = False, None
    if original is not None and step.input is not None:
        step.state.saved_correction = Correction(original=original, input=step.input)


def take_input(step: StepData, resolved: str) -> None:
    """Gives the step the definition's input, or a person's correction of that very input."""
    step.input = resolved
    if correction := step.state.saved_correction:
        step.state.saved_correction = None
        if digest(load(correction["original"])) == digest(load(resolved)):
            give_input(step, correction["input"])


def reopen_container(tree: Tree, container: TreeNode, now: float, by: str | None = None) -> None:
    """Makes a container gather its output again. Its children keep their results."""
    if container.step.status is StepStatus.CANCELLED:
        revive_step(tree, container, now)
    if not container.is_open:
        is_stale = container.step.state.is_stale
        archive_step(tree, container, now, by, keep_input=True).state.is_stale = is_stale
        container.step.status = StepStatus.RUNNING


def end_run(
    tree: Tree, status: RunStatus, now: float, *, output: str | None = None, error: str | None = None
) -> None:
    run = tree.run
    run.status, run.output, run.error, run.finished_at = status, output, error, now
    tree.root.step.status = StepStatus.CANCELLED
    if status is not RunStatus.SUCCEEDED:
        cancel_within(tree, tree.root, now)
