"""Compares several people's answers to one task, to find a quorum or a dispute."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from engine.actors import Actor
from engine.core.definition.agreement import Fields, differing, fields_of, same
from engine.core.definition.plan import NodePlan
from engine.core.errors import InvalidInput
from engine.core.scheduling.corrections import completed_output
from engine.core.scheduling.inputs import checked_input
from engine.core.states import Action
from engine.core.values import JsonObject, load
from review.models import Decision, DecisionState, Task
from review.tasks import access

_EVERY_FIELD = Fields(ignored=())


def weigh(task: Task, node: NodePlan, answers: Sequence[Decision]) -> tuple[Decision | None, bool]:
    """The answer that settles the task, if any; and whether it waits for an operator.

    The answers come oldest first. An answer needs the task's quorum of people behind it, disputed or not.
    The one exception is an operator's rejection of a task that is disputed, or could not be routed.
    """
    if not answers:
        return None, False
    *earlier, last = answers
    # A reused decision met its quorum when it was first given.
    if last.reused_from_id or _declines(node, last, earlier):
        return last, False
    if task.routing_problem and last.action == Action.REJECT:
        return last, False
    if len(supporters(node, last, answers)) >= task.quorum:
        return _least_changed(task, node, [each for each in answers if _agree(node, last, each)]), False
    return None, not _unanimous(node, answers)


def supporters(node: NodePlan, decision: Decision, answers: Sequence[Decision]) -> set[Any]:
    """The ids of the people who gave this answer, and no other."""
    against = {each.user_id for each in answers if not _agree(node, decision, each)}
    return {each.user_id for each in answers} - against


def visible_answers(task: Task, user: Actor) -> list[Decision]:
    """Until a task is settled, people see their own answer only. An operator sees those that disagree."""
    if task.is_open and not task.answers:
        return []
    decisions = sorted(task.decisions.all(), key=lambda each: each.pk)
    rules = task.disputed and access.manages(user)
    return [
        each
        for each in decisions
        if each.state in Decision.PUBLIC
        or (each.state == DecisionState.PENDING and (rules or each.is_by(user)))
    ]


def _declines(node: NodePlan, last: Decision, earlier: Sequence[Decision]) -> bool:
    """Only an operator can answer after a disagreement, or for a second time."""
    again = any(each.user_id == last.user_id for each in earlier)
    return last.action == Action.REJECT and (again or not _unanimous(node, earlier))


def _unanimous(node: NodePlan, answers: Sequence[Decision]) -> bool:
    return all(_agree(node, answers[0], each) for each in answers[1:])


def _agree(node: NodePlan, one: Decision, other: Decision) -> bool:
    """Accepting a proposal and writing it out again agree. All of an input counts, and comments never do."""
    if one is other:
        return True
    (kind, value), (other_kind, other_value) = _meaning(node, one), _meaning(node, other)
    if kind != other_kind:
        return False
    fields = fields_of(node)
    if kind == "output" and fields.among(value, other_value):
        return not differing(value, other_value, fields)
    return same(value, other_value)


def _least_changed(task: Task, node: NodePlan, agreeing: Sequence[Decision]) -> Decision:
    """The answer closest to the proposal, which all saw. Agreeing answers may differ in ignored fields."""

    def changes(decision: Decision) -> int:
        kind, value = _meaning(node, decision)
        return len(differing(value, task.output or {}, _EVERY_FIELD)) if kind == "output" else 0

    return min(reversed(agreeing), key=changes)


def _meaning(node: NodePlan, decision: Decision) -> tuple[str, JsonObject]:
    """What the answer does, and the value that the step would get from it."""
    task = decision.task
    if decision.action == Action.REJECT:
        return "reject", {}
    if decision.action == Action.RETRY or task.is_approval:
        kind, value = "input", task.input if decision.input is None else decision.input
    else:
        kind, value = "output", decision.final
    with suppress(InvalidInput):  # It is then compared as written. The step refuses it if it comes to that.
        value = (
            load(checked_input(node, value))
            if kind == "input"
            else completed_output(node, task.output, value)
        )
    return kind, value or {}
