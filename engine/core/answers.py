"""What a person's answer, or a deadline in their place, does to a waiting step."""

from dataclasses import dataclass
from itertools import takewhile

from engine.core.changes import (
    cancel_step,
    cancel_within,
    fail_step,
    finish_step,
    give_input,
    reopen_holder,
    requeue_step,
    reset_step,
    revive_within,
)
from engine.core.corrections import completed_output
from engine.core.definition import Escalate
from engine.core.effects import has_finished_once_call
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.core.gates import Gates
from engine.core.inputs import checked_input, checked_output
from engine.core.outcomes import Failed
from engine.core.pausing import policy_of, waits_after_restore
from engine.core.refilling import refill_holder
from engine.core.safeguards import UNCONFIRMED, Actor, Change, check_change, check_tools_known
from engine.core.states import Action, Effect, Reason, Source, StepStatus
from engine.core.steps import Decided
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
    overrides: bool = False
    """Its input changes fields that `review.editable` does not list, as only an operator may."""


def waiting_step(tree: Tree, name: str, ticket: int) -> Slot:
    slot = tree.slots.get(name)
    if slot is None or (question := slot.step.question) is None or question[0] != ticket:
        raise Conflict("This task no longer stands: it was decided, or its step was cancelled or rerun.")
    return slot


def check_answer(slot: Slot, answer: Answer, actor: Actor) -> str | None:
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
    check_change(_change_by(slot, answer), actor)
    if answer.input is not None or answer.output is not None:
        check_tools_known([slot])
    if answer.input is not None:
        return checked_input(slot.node, answer.input)
    if answer.output is not None:
        output = completed_output(slot.node, slot.step.notes.get("proposal"), answer.output)
        return checked_output(slot.node, output)
    if action is Action.ACCEPT and not approval:
        if "proposal" not in slot.step.notes:
            raise InvalidInput(Fault(("action",), "There is no proposal to accept. Edit, retry or reject."))
        return checked_output(slot.node, slot.step.notes["proposal"])
    return None


def answer_step(tree: Tree, slot: Slot, answer: Answer, now: float, actor: Actor) -> None:
    value = check_answer(slot, answer, actor)
    step, action = slot.step, Action(answer.action)
    pause = step.notes["pause"]
    step.notes["decision"] = Decided(
        by=answer.by, action=action.value, comment=answer.comment, at=now, ticket=step.notes["ticket"]
    )
    if answer.reused_from:
        step.notes["decision"]["reused_from"] = answer.reused_from
    after_restore = waits_after_restore(step)
    if step.error:
        step.notes["errors"], step.error = [*step.notes.get("errors", ()), load(step.error)], None
    if action is Action.REJECT:
        who = "at its deadline" if answer.by is None else f"by {answer.by or 'a reviewer'}"
        message = f"Rejected {who}: {answer.comment}" if answer.comment else f"Rejected {who}."
        fail_step(tree, slot, Failed("rejected", message), now)
    elif action is Action.RETRY:
        if tree.run.restored and pause["reason"] == Reason.UNKNOWN_OUTCOME:
            step.notes["checked_after_restore"] = True
        if after_restore and value is None:
            requeue_step(tree, slot)
        else:
            _retry(tree, slot, value, answer.by, now)
        if not slot.parent.is_open:  # Its run or holder has ended, so only a rerun makes the call.
            cancel_within(tree, slot, now)
            cancel_step(tree, slot, now)
    elif pause["reason"] == Reason.APPROVAL:
        give_input(requeue_step(tree, slot), value).notes["approved"] = True
    else:
        if _replaces_failure(slot, answer):
            Gates(is_starter=True).have_ask(tree, slot)
        source = Source(pause["source"]) if answer.by is None else Source.HUMAN
        finish_step(tree, slot, StepStatus.SUCCEEDED, now, value, source)


def pass_deadline(tree: Tree, slot: Slot, now: float) -> None:
    step, on_deadline = tree.touch(slot), policy_of(slot).on_deadline
    step.wake_at = None
    if isinstance(on_deadline, Escalate):
        step.notes["pause"]["queue"] = on_deadline.escalate
    # In a restored run, someone may have rejected the step after the backup was made.
    elif on_deadline and not (on_deadline == "accept" and tree.run.restored):
        try:
            answer_step(tree, slot, Answer(Action(on_deadline), by=None), now, UNCONFIRMED)
        except (InvalidInput, Conflict):
            return  # There is nothing sound to accept, or only people may answer. The task stays open.


def suspend_deadline(tree: Tree, slot: Slot, suspended: bool) -> None:
    """Puts off a waiting step's `on_deadline`, or restores it, to act now if its time has come."""
    if slot.step.status is not StepStatus.WAITING:
        return
    pause = slot.step.notes["pause"]
    if suspended and slot.step.wake_at:
        pause["suspended"], tree.touch(slot).wake_at = True, None
    elif not suspended and pause.pop("suspended", False):
        tree.touch(slot).wake_at = pause["until"]


def retry_repeats(slot: Slot, *, new_input: bool = False) -> list[Slot]:
    """The steps whose `once` calls have finished, and that a retry of this waiting step may make again."""
    return [
        each
        for each in _retried(slot, new_input)
        if has_finished_once_call(each) or (each is not slot and _acted_before_a_rerun(each))
    ]


def _acted_before_a_rerun(slot: Slot) -> bool:
    once = any(use.effect is Effect.ONCE for use in slot.node.uses())
    return once and "had_effect" in slot.step.notes and slot.step.status is not StepStatus.FAILED


def _retried(slot: Slot, new_input: bool) -> list[Slot]:
    """The step, and those in it that a retry may execute again."""
    causes = [] if new_input else slot.root_causes()
    return [slot, *(each for again in causes or slot.children for each in (again, *again.within()))]


def _change_by(slot: Slot, answer: Answer) -> Change:
    retrying, new_input = answer.action == Action.RETRY, answer.input is not None
    calls_again = retrying and not waits_after_restore(slot.step)
    repeated = retry_repeats(slot, new_input=new_input) if calls_again else []
    alone = policy_of(slot).quorum == 1
    return Change(
        target=slot,
        replaced=[slot, *slot.within()] if retrying else (),
        executed=[slot] if answer.overrides else repeated,
        repeated=repeated,
        by_hand="input" if answer.overrides and alone else None,
        replaces_failure=_replaces_failure(slot, answer) and alone,
        unattended=answer.action if answer.by is None else None,
    )


def _replaces_failure(slot: Slot, answer: Answer) -> bool:
    return answer.output is not None and slot.step.notes["pause"]["reason"] == Reason.ERROR


def _retry(tree: Tree, slot: Slot, given: str | None, by: str | None, now: float) -> None:
    if has_finished_once_call(slot):
        slot.step.notes["had_effect"] = True
    changed = given is not None and given != slot.step.input
    step = give_input(requeue_step(tree, slot), given)
    step.notes["spent"] = step.attempts
    step.notes.pop("fallback", None)
    step.notes.pop("proposal", None)
    if changed and slot.node.review and slot.node.review.before:  # An approval covers one input.
        step.notes.pop("approved", None)
        step.notes.pop("opened", None)
        for child in slot.children:
            reset_step(tree, child, now, by)
        tree.detach(slot)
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
