"""The wording of reasons, answers and field names on a reviewer's pages."""

from dataclasses import dataclass
from typing import Any

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop

from engine.core.definition.schema_shape import Shape
from engine.core.states import Reason
from engine.core.values import JsonObject, dump


@dataclass(frozen=True)
class Wording:
    name: str
    explanation: str
    tone: str
    icon: str


_ = gettext_noop
REASONS: dict[str, Wording] = {
    Reason.LOW_CONFIDENCE: Wording(
        _("Low confidence"), _("The answer was not sure enough to pass unchecked."), "warn", "sparkles"
    ),
    Reason.RULE: Wording(_("Rule"), _("The answer met this step's rule for review."), "busy", "eye"),
    Reason.ERROR: Wording(
        _("Error"), _("The step failed. Try it again, or write its result yourself."), "bad", "circle-alert"
    ),
    Reason.REQUESTED: Wording(_("Question"), _("The step asked for a person."), "busy", "hand"),
    Reason.APPROVAL: Wording(_("Approval"), _("This call is made only if you approve it."), "brand", "lock"),
    Reason.UNKNOWN_OUTCOME: Wording(
        _("Outcome unknown"),
        _("The call may or may not have taken effect. Find out before you try it again."),
        "bad",
        "triangle-alert",
    ),
    Reason.AUDIT: Wording(_("Audit"), _("This answer was drawn at random."), "neutral", "eye"),
    Reason.WITHDRAWN: Wording(
        _("Certificate withdrawn"),
        _("Every answer of this step is checked until an admin publishes a threshold again."),
        "warn",
        "eye",
    ),
    Reason.CHECK: Wording(_("Check"), _("This answer needs a person's check."), "neutral", "eye"),
}


def answer_word(value: Any) -> str:
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    return value if isinstance(value, str) and value.strip() else dump(value)


def field_label(key: str | int, shape: Shape) -> str:
    if isinstance(key, int):
        return str(key + 1)
    return shape.keywords.get("title") or capfirst(key.replace("_", " ")).strip() or dump(key)


def ranked_answers(output: JsonObject) -> list[tuple[Any, float | None]]:
    """The output's `label` and then its `alternatives`, each with its confidence if it has one."""
    alternatives = output.get("alternatives")
    answers = [output, *(alternatives if isinstance(alternatives, list) else ())]
    return [
        (each["label"], each["confidence"] if _is_share(each.get("confidence")) else None)
        for each in answers
        if isinstance(each, dict) and "label" in each
    ]


def _is_share(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1
