"""What a person's answer, or a deadline in their place, does to a waiting step."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from engine.core.definition.offers import check_edited_call
from engine.core.definition.plan import NodePlan
from engine.core.definition.sections import Escalate
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput
from engine.core.scheduling.carrying_over import carry_over
from engine.core.scheduling.changes import (
    cancel_step,
    cancel_within,
    fail_step,
    finish_step,
    give_input,
    reopen_container,
    requeue_step,
    reset_step,
    revive_within,
)
from engine.core.scheduling.continuing import can_continue, continue_agent
from engine.core.scheduling.corrections import completed_output
from engine.core.scheduling.deciders import note_deciders
from engine.core.scheduling.effects import has_finished_once_call
from engine.core.scheduling.evaluation import checked_output
from engine.core.scheduling.feedback import SendingBack, check_feedback_size
from engine.core.scheduling.gates import BindingGates
from engine.core.scheduling.ignored_changes import check_input_is_used, check_output_is_used
from engine.core.scheduling.inputs import checked_input
from engine.core.scheduling.outcomes import Failed
from engine.core.scheduling.pausing import policy_of, waits_after_restore
from engine.core.scheduling.refilling import refill_container
from engine.core.scheduling.routing import approvers, escalate, needs_other_approvers, quorum_of
from engine.core.scheduling.safeguards import UNCONFIRMED, Change, Requester, check_change, check_tools_known
from engine.core.scheduling.step_forms import node_to_answer
from engine.core.scheduling.step_state import Decided
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.suppliers import note_supplier
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action, Reason, Source, StepStatus
from engine.core.values import JsonObject, encode, load

_SECONDS_TO_STORE = 1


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
    also_by: tuple[str, ...] = ()
    """The others behind it: the rest of a quorum, or those who made the decision that is reused."""


def waiting_step(tree: Tree, name: str, ticket: int) -> TreeNode:
    tree_node = tree.get(name)
    if tree_node is None or (question := tree_node.step.question) is None or question[0] != ticket:
        raise Conflict("This task no longer stands: it was decided, or its step was cancelled or rerun.")
    return tree_node


def check_answer(tree_node: TreeNode, answer: Answer, requester: Requester) -> str | None:
    """The output or the input that the answer gives the step, if any. Raises if it cannot be taken."""
    encode(answer.comment, "comment")
    approval = tree_node.step.pause["reason"] == Reason.APPROVAL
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
    if action is Action.RETRY:
        check_feedback_size(tree_node.step, answer.comment)
    check_change(_change_by(tree_node, answer), requester)
    if answer.overrides and approval and quorum_of(tree_node) == 1 and policy_of(tree_node).quorum != 1:
        raise Forbidden(
            "The quorum of this task was worked out for its present input, so you may change only the "
            "fields in review.editable. To change others, rerun the step with a new input."
        )
    if answer.input is not None or answer.output is not None:
        check_tools_known([tree_node])
    if answer.input is not None:
        check_edited_call(tree_node.node, tree_node.step.input_value, answer.input)
        given_input = checked_input(tree_node.node, answer.input)
        check_input_is_used(tree_node, given_input)
        return given_input
    if answer.output is not None:
        node, proposal = node_to_answer(tree_node), tree_node.step.state.proposal
        output = checked_output(node, completed_output(node, proposal, answer.output))
        check_output_is_used(tree_node, output, proposal)
        return output
    if action is Action.ACCEPT and not approval:
        if tree_node.step.state.proposal is None:
            raise InvalidInput(Fault(("action",), "There is no proposal to accept. Edit, retry or reject."))
        return checked_output(node_to_answer(tree_node), tree_node.step.state.proposal)
    return None


def answer_step(tree: Tree, tree_node: TreeNode, answer: Answer, now: float, requester: Requester) -> None:
    value = check_answer(tree_node, answer, requester)
    step, action = tree_node.step, Action(answer.action)
    pause = step.pause
    decision = step.state.decision = Decided(
        by=answer.by, action=action.value, comment=answer.comment, at=now, ticket=step.state.ticket
    )
    note_deciders(tree, tree_node, (answer.by, *answer.also_by))
    if answer.reused_from:
        decision["reused_from"] = answer.reused_from
    if answer.input is not None and value != step.input:
        step.state.input_comment = answer.comment
        if action is Action.RETRY and quorum_of(tree_node) == 1:
            note_supplier(tree, tree_node, answer.by or "", is_input=True)
    step.state.admitted = None  # A like call may have been made while it waited.
    after_restore = waits_after_restore(step)
    if step.error:
        step.state.earlier_errors, step.error = [*step.state.earlier_errors, load(step.error)], None
    if action is Action.REJECT:
        who = "at its deadline" if answer.by is None else f"by {answer.by or 'a reviewer'}"
        message = f"Rejected {who}: {answer.comment}" if answer.comment else f"Rejected {who}."
        fail_step(tree, tree_node, Failed("rejected", message), now)
        if rejection_skips(tree_node.node, pause["reason"]):
            step.status = StepStatus.SKIPPED
    elif action is Action.RETRY:
        if tree.run.restored and pause["reason"] == Reason.UNKNOWN_OUTCOME:
            step.state.checked_after_restore = True
        if after_restore and value is None:
            requeue_step(tree, tree_node)
        elif can_continue(tree_node) and value in (None, step.input):
            continue_agent(tree, tree_node, answer.comment, answer.by, now)
        else:
            sending_back = SendingBack(tree_node, answer.comment)
            _retry(tree, tree_node, value, answer.by, now)
            sending_back.deliver()
        if not tree_node.parent.is_open:  # Its run or container has ended, so only a rerun makes the call.
            cancel_within(tree, tree_node, now)
            cancel_step(tree, tree_node, now)
    elif pause["reason"] == Reason.APPROVAL:
        _approve(tree, tree_node, value)
    else:
        if _replaces_failure(tree_node, answer):
            BindingGates(is_starter=True).force_review(tree, tree_node)
        if step.state.decided_output is not None:
            step.state.decided_output = None
        source = Source(pause["source"]) if answer.by is None else Source.HUMAN
        finish_step(tree, tree_node, StepStatus.SUCCEEDED, now, value, source)


def _approve(tree: Tree, tree_node: TreeNode, given: str | None) -> None:
    """An edit for which the routing would have asked other people, or more, makes the step ask them."""
    step = requeue_step(tree, tree_node)
    asked = approvers(tree, tree_node) if given is not None and given != step.input else {}
    give_input(step, given)
    if asked and needs_other_approvers(asked, approvers(tree, tree_node), quorum_of(tree_node)):
        step.state.must_ask = True
    else:
        step.state.approved = True


def rejection_skips(node: NodePlan, reason: str) -> bool:
    """A call that may have been made is no plain "no", and a model is told of its call's rejection anyway."""
    skips = node.review is not None and node.review.policy.on_reject == "skip"
    return skips and reason != Reason.UNKNOWN_OUTCOME and node.offer is None


def pass_deadline(tree: Tree, tree_node: TreeNode, now: float) -> None:
    step, on_deadline = tree.touch(tree_node), policy_of(tree_node).on_deadline
    step.wake_at = None
    if isinstance(on_deadline, Escalate):
        escalate(step.pause, on_deadline.escalate)
    elif "route" in step.pause and tree.run.records and step.stored_question != step.question:
        step.wake_at = now + _SECONDS_TO_STORE  # Only its task will tell whether it could be routed.
    elif on_deadline == "reject" or (on_deadline and _may_accept_unattended(tree, step)):
        try:
            answer_step(tree, tree_node, Answer(Action(on_deadline), by=None), now, UNCONFIRMED)
        except (InvalidInput, Conflict):
            return  # There is nothing sound to accept, or only people may answer. The task stays open.


def _may_accept_unattended(tree: Tree, step: StepData) -> bool:
    run = tree.run
    if run.restored:  # Someone may have rejected the step after the backup was made.
        return False
    if (route := step.pause.get("route")) is None:
        return True
    if route["problem"]:
        return False
    return not (run.records and run.records.is_for_operators(run.id, step.name, step.state.ticket))


def suspend_deadline(tree: Tree, tree_node: TreeNode, suspended: bool) -> None:
    """Puts off a waiting step's `on_deadline`, or restores it, to act now if its time has come."""
    if tree_node.step.status is not StepStatus.WAITING:
        return
    pause = tree_node.step.pause
    if suspended and tree_node.step.wake_at:
        pause["suspended"], tree.touch(tree_node).wake_at = True, None
    elif not suspended and pause.pop("suspended", False):
        tree.touch(tree_node).wake_at = pause["until"]


def retry_repeats(tree_node: TreeNode, *, new_input: bool = False) -> list[TreeNode]:
    """The steps whose `once` calls have finished, and that a retry of this waiting step may make again."""
    return [
        each
        for each in _retried(tree_node, new_input)
        if has_finished_once_call(each) or (each is not tree_node and _acted_before_a_rerun(each))
    ]


def _acted_before_a_rerun(tree_node: TreeNode) -> bool:
    step = tree_node.step
    return tree_node.node.may_call_once and step.state.had_effect and step.status is not StepStatus.FAILED


def _retried(tree_node: TreeNode, new_input: bool) -> list[TreeNode]:
    """The step, and those in it that a retry may execute again."""
    if can_continue(tree_node) and not new_input:
        return [tree_node]
    causes = [] if new_input else tree_node.root_causes()
    return [tree_node, *(each for again in causes or tree_node.children for each in (again, *again.within()))]


def _change_by(tree_node: TreeNode, answer: Answer) -> Change:
    retrying, new_input = answer.action == Action.RETRY, answer.input is not None
    calls_again = retrying and not waits_after_restore(tree_node.step)
    repeated = retry_repeats(tree_node, new_input=new_input) if calls_again else []
    return Change(
        target=tree_node,
        replaced=[tree_node, *tree_node.within()] if retrying else (),
        restarted=_retried(tree_node, new_input) if calls_again else (),
        executed=[tree_node] if answer.overrides else repeated,
        repeated=repeated,
        by_hand="input" if answer.overrides else None,
        replaces_failure=_replaces_failure(tree_node, answer),
        agreeing=quorum_of(tree_node),
        unattended=answer.action if answer.by is None else None,
        deciders=(answer.by or "", *answer.also_by),
    )


def _replaces_failure(tree_node: TreeNode, answer: Answer) -> bool:
    return answer.output is not None and tree_node.step.pause["reason"] == Reason.ERROR


def _retry(tree: Tree, tree_node: TreeNode, given: str | None, by: str | None, now: float) -> None:
    if has_finished_once_call(tree_node):
        tree_node.step.state.had_effect = True
    restarted = _retried(tree_node, given is not None)[1:]
    reopened = [each for cause in tree_node.root_causes() for each in _containers_between(cause, tree_node)]
    carry_over(tree, dict.fromkeys([*restarted, *reopened]))
    changed = given is not None and given != tree_node.step.input
    step = give_input(requeue_step(tree, tree_node), given)
    step.state.attempts_before_retry = step.attempts
    step.state.uses_fallback = False
    step.state.proposal = None
    if changed and tree_node.node.review and tree_node.node.review.before:  # An approval covers one input.
        step.state.approved = False
        step.state.is_expanded = False
        for child in tree_node.children:
            reset_step(tree, child, now, by)
        tree.detach(tree_node)
    if not step.state.is_expanded:
        return
    step.status = StepStatus.RUNNING
    # A sub-flow that failed goes on from its failure; one that gave a doubtful output starts over.
    for again in tree_node.root_causes() or tree_node.children:
        for container in _containers_between(again, tree_node):
            reopen_container(tree, container, now, by)
        reset_step(tree, again, now, by)
    revive_within(tree, tree_node, now)
    if given is not None:
        refill_container(tree, tree_node, given, now)


def _containers_between(inner: TreeNode, outer: TreeNode) -> Iterator[TreeNode]:
    return takewhile(lambda each: each is not outer, inner.containers())
