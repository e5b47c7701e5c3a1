"""The earlier answers to a step, with what its tool changed each time that it was sent back."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.core.states import Action
from engine.core.values import JsonObject
from review.models import Decision, DecisionState, Task
from review.web.forms.evidence import evidence_keys

_MEASURES = ("confidence", "confidence_by_field", "confidence_method", "usage")


@dataclass(frozen=True)
class EarlierAnswer:
    decision: Decision
    draft: JsonObject | None = None
    """What the decision sent back, if it did."""
    next_draft: JsonObject | None = None


def exchange_before(task: Task, decisions: Sequence[Decision]) -> list[EarlierAnswer]:
    """`decisions` are those on the task's step, oldest first."""
    proposing = [
        each for each in (*(decision.task for decision in decisions), task) if each.output is not None
    ]
    answers = []
    for decision in decisions:
        if _sent_back_a_draft(decision):
            later = next((each.output for each in proposing if each.ticket > decision.task.ticket), None)
            answers.append(EarlierAnswer(decision, _content(decision.task.output), _content(later)))
        else:
            answers.append(EarlierAnswer(decision))
    return answers


def _sent_back_a_draft(decision: Decision) -> bool:
    applied = decision.action == Action.RETRY and decision.state == DecisionState.APPLIED
    return applied and bool(decision.comment.strip()) and decision.task.output is not None


def _content(output: JsonObject | None) -> JsonObject | None:
    """An output without what differs in every draft, and without a model's second copy of its text."""
    if output is None:
        return None
    content = {
        name: value for name, value in output.items() if name not in (*_MEASURES, *evidence_keys(output))
    }
    message = content.get("message")
    if isinstance(message, dict) and "text" in content and not message.get("tool_calls"):
        del content["message"]
    if "turns" in content and isinstance(content.get("messages"), list):  # An agent's conversation.
        del content["messages"], content["turns"]
    return content
