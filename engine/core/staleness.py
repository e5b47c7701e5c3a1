"""After an output was replaced, a descendant executes again only if what it reads has changed."""

from engine.core.changes import (
    reopen_holder,
    reset_step,
    revive_within,
    set_correction_aside,
    take_input,
)
from engine.core.errors import InvalidInput, ToolError
from engine.core.gates import has_acted
from engine.core.inputs import Reading, evaluate, read
from engine.core.refilling import refill_holder
from engine.core.states import Source, StepStatus
from engine.core.tree import Slot, Tree
from engine.core.values import digest, load


def recheck_step(tree: Tree, slot: Slot, now: float) -> None:
    """Keeps a stale step as it is, or resets it. Its dependencies must have settled."""
    step = tree.touch(slot)
    del step.notes["stale"]
    try:
        reading = read(tree, slot)
        if reading and _fallback_changed(tree, slot):
            reset_step(tree, slot, now)
            return
    except (ToolError, InvalidInput):
        reset_step(tree, slot, now)
        return
    if _must_ask_again(slot):
        reset_step(tree, slot, now)
        return
    if _unchanged(slot, reading):
        return
    if reading is None or "opened" not in step.notes or (slot.node.review and slot.node.review.before):
        reset_step(tree, slot, now)
        return
    reopen_holder(tree, slot, now)
    set_correction_aside(step)
    take_input(step, reading.input)
    step.notes.pop("also", None)
    if reading.also:
        step.notes["also"] = reading.also
    refill_holder(tree, slot, step.input or reading.input, now)
    revive_within(tree, slot, now)


def _must_ask_again(slot: Slot) -> bool:
    """A gate's answer does not cover a value that was given by hand since, even one that it does not read."""
    return slot.must_ask and any(node.is_gate for node in slot.node.nested()) and not has_acted(slot)


def _fallback_changed(tree: Tree, slot: Slot) -> bool:
    """Whether the step took a fallback output that would now come out otherwise."""
    step, fallback = slot.step, slot.node.fallback_output
    if fallback is None or Source.FALLBACK not in (step.source, step.notes.get("pause", {}).get("source")):
        return False
    taken = step.result if step.source is Source.FALLBACK else step.notes.get("proposal")
    return digest(evaluate(tree, slot, fallback)) != digest(taken)


def _unchanged(slot: Slot, reading: Reading | None) -> bool:
    step = slot.step
    before = step.notes.get("mapped", step.input)
    if before is None:  # It has not begun, was skipped, or could not work out its input.
        if step.status is StepStatus.PENDING and step.input is None:
            return True
        return reading is None and step.status in (StepStatus.SKIPPED, StepStatus.SUCCEEDED)
    if reading is None or reading.also != step.notes.get("also"):
        return False
    return reading.input == before or digest(load(reading.input)) == digest(load(before))
