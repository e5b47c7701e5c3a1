"""What a person's answer, or a deadline in their place, does to a waiting step."""

from dataclasses import dataclass
from itertools import takewhile

from engine.core.changes import (
    fail_step,
    finish_step,
    refill_holder,
    reopen_holder,
    requeue_step,
    reset_step,
    revive_within,
)
from engine.core.definition import Escalate
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.core.inputs import checked_input, checked_output
from engine.core.outcomes import Failed
from engine.core.pausing import policy_of
from engine.core.states import Action, Reason, Source, StepStatus
from engine.core.steps import Decided, Step
from engine.core.tree import Slot, Tree
from engine.core.values import JsonObject, encode, load


@dataclass(frozen=True)
class Answer:
    action: Action
    output: JsonObject | None = None
    input: JsonObject | None = None
    by: str | None = ""
    """A user's name. None is a deadline."""
    comment: str = ""
    reused_from: int | None = None


def waiting_step(tree: Tree, name: str, ticket: int) -> Slot:
    slot = tree.slots.get(name)
    if slot is None or (question := slot.step.question) is None or question[0] != ticket:
        raise Conflict("This task no longer stands: it was decided, or its step was cancelled or rerun.")
    return slot


def check_answer(slot: Slot, answer: Answer) -> str | None:
    """The output or the input that the answer gives the step, if any. Raises if it cannot be taken."""
    encode(answer.comment, "comment")
    approval = slot.step.notes["pause"]["reason"] == Reason.APPROVAL
    action = Action(answer.action)
    if approval and action is Action.RETRY:
        raise InvalidInput(Fault(("action",), "An approval cannot be retried: the tool has not been called."))
    takes = {Action.EDIT: "input" if approval else "output", Action.RETRY: "input"}.get(action)
    for field in ("output", "input"):
        given = getattr(answer, field) is not None
        if given and field != takes:
            raise InvalidInput(Fault((field,), f"On this task, `{action}` takes no `{field}`."))
        if not given and field == takes and action is Action.EDIT:
            raise InvalidInput(Fault((field,), f"On this task, `edit` needs `{field}`."))
    if action is Action.RETRY and any("once" in each.step.notes for each in slot.within()):
        raise Conflict("A step inside this one is still calling a `once` tool. Try again when it has ended.")
    if answer.input is not None:
        return checked_input(slot.node, answer.input)
    if answer.output is not None:
        return checked_output(slot.node, answer.output)
    if action is Action.ACCEPT and not approval:
        if "proposal" not in slot.step.notes:
            raise InvalidInput(Fault(("action",), "There is no proposal to accept. Edit, retry or reject."))
        return checked_output(slot.node, slot.step.notes["proposal"])
    return None


def answer_step(tree: Tree, slot: Slot, answer: Answer, now: float) -> None:
    value = check_answer(slot, answer)
    step, action = slot.step, Action(answer.action)
    pause = step.notes["pause"]
    step.notes["decision"] = Decided(
        by=answer.by, action=action.value, comment=answer.comment, at=now, ticket=step.notes["ticket"]
    )
    if answer.reused_from:
        step.notes["decision"]["reused_from"] = answer.reused_from
    if step.error:
        step.notes["errors"], step.error = [*step.notes.get("errors", ()), load(step.error)], None
    if action is Action.REJECT:
        who = "at its deadline" if answer.by is None else f"by {answer.by or 'a reviewer'}"
        message = f"Rejected {who}: {answer.comment}" if answer.comment else f"Rejected {who}."
        fail_step(tree, slot, Failed("rejected", message), now)
    elif action is Action.RETRY:
        _retry(tree, slot, value, answer.by, now)
    elif pause["reason"] == Reason.APPROVAL:
        give_input(requeue_step(tree, slot), value).notes["approved"] = True
    else:
        source = Source(pause["source"]) if answer.by is None else Source.HUMAN
        finish_step(tree, slot, StepStatus.SUCCEEDED, now, value, source)


def pass_deadline(tree: Tree, slot: Slot, now: float) -> None:
    step, on_deadline = tree.touch(slot), policy_of(slot).on_deadline
    step.wake_at = None
    if isinstance(on_deadline, Escalate):
        step.notes["pause"]["queue"] = on_deadline.escalate
    elif on_deadline:
        try:
            answer_step(tree, slot, Answer(Action(on_deadline), by=None), now)
        except InvalidInput:
            return  # There is nothing sound to accept, so the task stays open, and overdue.


def suspend_deadline(tree: Tree, slot: Slot, suspended: bool) -> None:
    """Puts off a waiting step's `on_deadline`, or restores it, to act now if its time has come."""
    if slot.step.status is not StepStatus.WAITING:
        return
    pause = slot.step.notes["pause"]
    if suspended and slot.step.wake_at:
        pause["suspended"], tree.touch(slot).wake_at = True, None
    elif not suspended and pause.pop("suspended", False):
        tree.touch(slot).wake_at = pause["until"]


def give_input(step: Step, given: str | None) -> Step:
    """Replaces the input with a person's, if there is one, and remembers the definition's."""
    if given is not None and given != step.input:
        step.notes.setdefault("mapped", step.input)
        step.input = given
    return step


def _retry(tree: Tree, slot: Slot, given: str | None, by: str | None, now: float) -> None:
    step = give_input(requeue_step(tree, slot), given)
    step.notes["spent"] = step.attempts
    step.notes.pop("fallback", None)
    step.notes.pop("proposal", None)
    if "opened" not in step.notes:
        return
    step.status = StepStatus.RUNNING
    # A sub-flow that failed goes on from its failure; one that gave a doubtful output starts over.
    for again in slot.root_causes() or slot.children:
        for holder in takewhile(lambda each: each is not slot, again.holders()):
            reopen_holder(tree, holder, now, by)
        reset_step(tree, again, now, by)
    revive_within(tree, slot, now)
    if given is not None:
        refill_holder(tree, slot, given, now)
