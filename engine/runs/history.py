"""Reads the results that reruns replaced, a part at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Max, Min, QuerySet, Sum

from engine.core.values import JsonObject, load
from engine.models import EarlierResult
from engine.runs.run_view import RunView
from engine.runs.step_view import StepView, moment

SHORT_HISTORY_CHARACTERS = 100_000
"""A history is read unasked only while its values are no longer than this in all."""
_SHORT_HISTORY_RESULTS = 100
_STEPS_SEARCHED = 50


class History(NamedTuple):
    count: int  # type: ignore[assignment]
    results: list[JsonObject] | None
    """Oldest first. None if they are too long to be read unasked."""


@dataclass(frozen=True)
class HistoryPage:
    results: dict[int, JsonObject]
    """By id, in the order that was asked for."""
    next: int | None
    """The id at which the following page starts."""


def short_histories(steps: Sequence[StepView]) -> dict[str, History]:
    """The histories of those of one run's steps that have any, in two queries."""
    by_name = {step.name: step for step in steps if step.may_have_history}
    if not by_name:
        return {}
    rows = EarlierResult.objects.filter(run=steps[0].run_id)
    totals = rows.filter(step__in=by_name).values_list("step").annotate(Count("id"), Sum("size"), Max("id"))
    short = [
        name
        for name, count, size, _ in totals
        if count <= _SHORT_HISTORY_RESULTS and size <= SHORT_HISTORY_CHARACTERS
    ]
    results = defaultdict(list)
    newest = max((total[3] for total in totals), default=0)
    for row in rows.filter(step__in=short, id__lte=newest).order_by("id"):
        results[row.step].append(_result(row, by_name[row.step]))
    return {name: History(count, results.get(name)) for name, count, _, _ in totals}


def history_page(
    step: StepView, *, start: int | None, newest_first: bool, limit: int, characters: int, at_least: int = 1
) -> HistoryPage:
    """The results from the id `start` on, as many as fit in so many characters, but `at_least` that many."""
    rows = _rows(step).order_by("-id" if newest_first else "id")
    if start is not None:
        rows = rows.filter(id__lte=start) if newest_first else rows.filter(id__gte=start)
    sizes = list(rows.values_list("id", "size")[: limit + 1])
    ids: list[int] = []
    for result_id, size in sizes[:limit]:
        if (characters := characters - size) < 0 and len(ids) >= at_least:
            break
        ids.append(result_id)
    return HistoryPage(
        {row.pk: _result(row, step) for row in rows.filter(id__in=ids)},
        sizes[len(ids)][0] if len(sizes) > len(ids) else None,
    )


def earlier_facts(step: StepView) -> Iterator[JsonObject]:
    """The latest results without their values, newest first."""
    return iter(_rows(step).order_by("-id").values_list("facts", flat=True)[:_SHORT_HISTORY_RESULTS])


def rerun_steps(view: RunView, most: int) -> tuple[list[StepView], int]:
    """The first steps that have a history, in the run's order, and how many more the user could see."""
    rows = EarlierResult.objects.filter(run=view.run.id).values_list("step")
    names = [name for name, _ in rows.annotate(first=Min("id")).order_by("first")[:_STEPS_SEARCHED]]
    found: list[StepView] = []
    for name in names:
        if len(found) == most and not view.withheld:
            return _in_order(view, found), rows.distinct().count() - names.index(name)
        if (step := view.find(name)) and step.may_have_history:
            found.append(step)
    return _in_order(view, found[:most]), len(found[most:])


def _in_order(view: RunView, steps: Iterable[StepView]) -> list[StepView]:
    return sorted(steps, key=lambda step: view.place_of(step.name))


def _rows(step: StepView) -> QuerySet[EarlierResult]:
    rows = EarlierResult.objects.filter(run=step.run_id, step=step.name)
    return rows if step.may_have_history else rows.none()


def _result(row: EarlierResult, step: StepView) -> JsonObject:
    result: JsonObject = row.facts | load(row.content)
    result["error"] = step.visibility.error(result["error"])
    return result | {key: moment(result[key]) for key in ("finished_at", "replaced_at")}
