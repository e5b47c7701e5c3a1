"""`{% load review %}`: small pieces of the inbox and the task page."""

import math
from decimal import Decimal

from django import template
from django.utils.html import format_html
from django.utils.translation import gettext as _

from engine.core.values import JsonObject
from review.models import Task
from review.tasks.listing import COUNT_CAP
from review.tasks.words import REASONS
from review.web.forms.evidence import evidence_keys

register = template.Library()


@register.inclusion_tag("review/_reason.html")
def reason_badge(reason: str) -> dict[str, object]:
    return {"wording": REASONS[reason], "name": _(REASONS[reason].name)}


@register.filter
def reason_for(task: Task, operator: bool) -> str:
    return task.reason_for(operator)


@register.filter
def explanation(reason: str) -> str:
    return _(REASONS[reason].explanation)


@register.filter
def percent(share: float) -> str:
    """Rounded down, so that a confidence just under its threshold does not read as equal to it."""
    return f"{math.floor(Decimal(str(share)) * 100)}%" if 0 <= share <= 1 else f"{share:g}"


@register.filter
def without_evidence(output: JsonObject | None) -> JsonObject | None:
    """An output without the sources and confidences of its fields."""
    hidden = evidence_keys(output)
    return output and {name: value for name, value in output.items() if name not in hidden}


@register.filter
def capped(count: int) -> str:
    return f"{COUNT_CAP}+" if count > COUNT_CAP else str(count)


@register.simple_tag
def meter(share: float, threshold: float | None = None) -> str:
    """A bar for a confidence, with a tick at the threshold. Words beside it must say the same."""
    tick = (
        ""
        if threshold is None
        else format_html('<line x1="{0}" x2="{0}" y1="0" y2="100%"/>', _width(threshold))
    )
    return format_html(
        '<svg class="meter{}" aria-hidden="true"><rect width="100%"/><rect width="{}"/>{}</svg>',
        " is-low" if threshold is not None and share < threshold else "",
        _width(share),
        tick,
    )


def _width(share: float) -> str:
    return f"{min(max(share, 0), 1):.1%}"
