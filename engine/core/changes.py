"""The elementary changes of a step's state. Every other module composes these."""

from engine.core.outcomes import Failed
from engine.core.states import RunStatus, Source, StepStatus
from engine.core.steps import Notes, Step
from engine.core.tree import Slot, Tree
from engine.core.values import dump, load, load_optional


def finish_step(
    tree: Tree,
    slot: Slot,
    status: StepStatus,
    now: float,
    output: str | None = None,
    source: Source | None = None,
) -> Step:
    step = tree.touch(slot)
    step.status, step.output, step.source, step.finished_at, step.wake_at = status, output, source, now, None
    step.error = None
    return step


def fail_step(tree: Tree, slot: Slot, failure: Failed, now: float) -> None:
    finish_step(tree, slot, StepStatus.FAILED, now).error = dump(failure.as_json())


def requeue_step(tree: Tree, slot: Slot, wake_at: float | None = None) -> Step:
    step = tree.touch(slot)
    step.status, step.wake_at = StepStatus.PENDING, wake_at
    return step


def cancel_step(tree: Tree, slot: Slot, now: float) -> None:
    step = tree.touch(slot)
    step.notes["was"] = step.status.value
    step.status, step.finished_at = StepStatus.CANCELLED, now


def cancel_within(tree: Tree, holder: Slot, now: float) -> None:
    """Cancels the steps under way in a holder. A `once` tool that is being called is let finish."""
    for slot in holder.within():
        step = slot.step
        begun = step.status is StepStatus.PENDING and step.input is not None
        if (begun or step.status in (StepStatus.RUNNING, StepStatus.WAITING)) and "once" not in step.notes:
            cancel_step(tree, slot, now)


def revive_step(tree: Tree, slot: Slot, now: float) -> None:
    step = tree.touch(slot)
    was = StepStatus(step.notes.pop("was"))
    step.status = StepStatus.PENDING if was is StepStatus.RUNNING and slot.use else was
    step.finished_at = None
    if was is StepStatus.WAITING and "until" in (pause := step.notes["pause"]):
        # The time that the run lay still is not held against the reviewers.
        pause["at"], pause["until"] = now, now + pause["until"] - pause["at"]
        step.wake_at = pause["until"] if pause.pop("suspended", False) or step.wake_at else None


def revive_within(tree: Tree, holder: Slot, now: float) -> None:
    for slot in tree.live(holder):
        if slot.step.status is StepStatus.CANCELLED:
            revive_step(tree, slot, now)


def archive_step(tree: Tree, slot: Slot, now: float, by: str | None, *keep: str) -> Step:
    """Moves a step's result into its history, and leaves it pending with only the notes in `keep`."""
    step = tree.touch(slot)
    if step.status is not StepStatus.PENDING or step.attempts:
        earlier = {
            "status": step.status.value,
            "input": load_optional(step.input),
            "output": step.result,
            "proposal": step.notes.get("proposal"),
            "source": step.source,
            "attempts": step.attempts,
            "error": load_optional(step.error),
            "decision": step.notes.get("decision"),
            "finished_at": step.finished_at,
            "replaced_at": now,
            "replaced_by": by,
        }
        step.history = dump([*load(step.history or "[]"), earlier])
    kept = {key: value for key, value in step.notes.items() if key in ("ticket", *keep)}
    step.notes = Notes(**kept)  # type: ignore[typeddict-item]
    step.status, step.epoch = StepStatus.PENDING, step.epoch + 1
    step.output = step.source = step.error = step.finished_at = step.wake_at = None
    return step


def reset_step(tree: Tree, slot: Slot, now: float, by: str | None = None) -> None:
    """Makes a step, and all that it holds, as if they had never run."""
    for each in (slot, *slot.within()):
        step = archive_step(tree, each, now, by)
        step.input, step.started_at, step.attempts = None, None, 0
    tree.detach(slot)


def reopen_holder(tree: Tree, holder: Slot, now: float, by: str | None = None) -> None:
    """Has a holder gather its children's results again. They keep them."""
    if holder.step.status is StepStatus.CANCELLED:
        revive_step(tree, holder, now)
    if not holder.is_open:
        archive_step(tree, holder, now, by, "opened", "approved", "mapped", "also", "stale")
        holder.step.status = StepStatus.RUNNING


def refill_holder(tree: Tree, holder: Slot, given: str, now: float) -> None:
    """Gives an open holder a new input. Each child stands only if what it reads stays the same."""
    before = list(holder.within())
    for child in holder.children:
        tree.touch(child).notes["stale"] = True
    tree.touch(holder).input = given
    tree.lay_out(holder)
    for slot in before:
        if slot.step.name in tree.slots:
            if slot.step.name in tree.changed:
                tree.touch(tree.slots[slot.step.name])
        else:
            slot.children = []
            reset_step(tree, slot, now)


def end_run(
    tree: Tree, status: RunStatus, now: float, *, output: str | None = None, error: str | None = None
) -> None:
    run = tree.run
    run.status, run.output, run.error, run.finished_at = status, output, error, now
    tree.root.step.status = StepStatus.CANCELLED
    if status is not RunStatus.SUCCEEDED:
        cancel_within(tree, tree.root, now)
