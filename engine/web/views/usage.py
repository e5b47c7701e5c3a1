"""What the models used and cost over a period."""

from datetime import date, timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from engine import access
from engine.models.tallies import UsageTally
from engine.usage.totals import totals_between
from engine.web.charts import ColumnSeries
from engine.web.forms.usage import GROUPS, UsageForm
from engine.web.views.guard import page

_MOST_CHARTED_DAYS = 366


@page
@require_safe
def usage(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.READ_RUNS)
    form = UsageForm(request.GET)
    if not form.is_valid():
        return render(request, "usage/usage.html", {"form": form}, status=422)
    first, last, labels = (
        form.cleaned_data["first"],
        form.cleaned_data["last"],
        GROUPS[form.cleaned_data["by"]],
    )
    rows = totals_between(first, last, labels)
    total = {figure: sum(row[figure] for row in rows) for figure in UsageTally.figures}
    context = {"form": form, "labels": labels, "rows": rows, "total": total}
    return render(request, "usage/usage.html", context | _chart(first, last))


def _chart(first: date, last: date) -> dict[str, Any]:
    if not 1 < (count := (last - first).days + 1) <= _MOST_CHARTED_DAYS:
        return {}
    days = [first + timedelta(offset) for offset in range(count)]
    by_day = {row["day"]: row for row in totals_between(first, last, ["day"])}
    layers = [
        ColumnSeries(name, [by_day[day][figure] if day in by_day else 0 for day in days], tone)
        for name, figure, tone in [
            (_("Prompt tokens"), "prompt_tokens", "brand"),
            (_("Completion tokens"), "completion_tokens", "good"),
        ]
    ]
    return {"days": [f"{day:%m-%d}" for day in days], "layers": layers}
