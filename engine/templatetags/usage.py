"""`{% load usage %}`: a run's usage, and amounts of money."""

from typing import Any

from django import template

from engine.models import Run
from engine.usage.lines import lines_in, total

register = template.Library()


@register.inclusion_tag("usage/_run.html")
def run_usage(run: Run) -> dict[str, Any]:
    """Only for a user who may read all runs."""
    lines = lines_in(run.usage)
    return {"lines": lines, "total": total(lines), "flows": {line.flow for line in lines}}


@register.filter
def money(amount: float) -> str:
    """Two decimals, or up to six for an amount under 1, since a request often costs less than a cent."""
    if amount >= 1:
        return f"{amount:,.2f}"
    return "<0.000001" if 0 < amount < 5e-7 else f"{amount:.6f}".rstrip("0").ljust(4, "0")
