"""What several people's answers to one task add up to."""

from collections.abc import Sequence
from typing import Any

from engine.core.states import Action
from engine.core.values import digest
from review import access
from review.models import Decision, DecisionState, Task


def weigh(task: Task, answers: Sequence[Decision]) -> tuple[Decision | None, bool]:
    """The answer that settles the task, if any; and whether it waits for an operator's ruling.

    The answers come oldest first. Only operators can answer after a disagreement, so such an answer rules.
    """
    if answers and answers[-1].reused_from_id:  # It met its quorum when it was first given.
        return answers[-1], False
    meanings = [_meaning(task, each) for each in answers]
    if len(set(meanings[:-1])) > 1:
        return answers[-1], False
    if len(set(meanings)) > 1:
        return None, True
    return (answers[-1] if len({each.user_id for each in answers}) >= task.quorum else None), False


def objects(task: Task, answers: Sequence[Decision]) -> bool:
    """Whether anybody has answered otherwise than by accepting."""
    accepting = _meaning(task, Decision(task=task, action=Action.ACCEPT))
    return any(_meaning(task, each) != accepting for each in answers)


def visible_answers(task: Task, user: Any) -> list[Decision]:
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


def _meaning(task: Task, decision: Decision) -> str:
    """Accepting a proposal and writing it out again agree. Comments and the order of keys do not count."""
    if decision.action == Action.RETRY:
        return digest(["retry", task.input if decision.input is None else decision.input])
    return "reject" if decision.action == Action.REJECT else digest(["answer", decision.final])
