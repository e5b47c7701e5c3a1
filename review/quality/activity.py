"""How often a node's steps went to people, over time. It samples, so its cost has a ceiling."""

from datetime import datetime, timedelta
from itertools import pairwise
from uuid import UUID

from django.utils import dateformat, timezone

from engine.core.definition.step_path import StepPath
from engine.core.states import StepStatus
from engine.core.values import JsonObject
from engine.models import Run, Step
from engine.transitions import ordered_ids
from engine.web.charts import Point

_PERIODS = 12
_LONGEST = timedelta(days=30)
_SHORTEST_PERIOD = timedelta(minutes=1)
_RUNS_A_PERIOD = 200
_STEPS_A_PERIOD = 1000
_OUTCOMES = [status.value for status in (StepStatus.SUCCEEDED, StepStatus.FAILED, StepStatus.WAITING)]


def review_rate(flow_id: int, path: str, *, mapped: bool) -> list[Point]:
    """For each period since the flow's first run, or of the last 30 days, from its first 200 runs."""
    now, runs = timezone.now(), Run.objects.filter(flow=flow_id).order_by("id")
    first = runs.filter(id__gte=_id_at(now - _LONGEST)).values_list("created_at", flat=True).first()
    if not first:
        return []
    period = max((now - first) / _PERIODS, _SHORTEST_PERIOD)
    edges = [first - timedelta(seconds=1), *(first + period * step for step in range(1, _PERIODS + 1))]
    name = StepPath.pattern_for(path, mapped=mapped)
    points = []
    for start, end in pairwise(edges):
        some = runs.filter(id__gte=_id_at(start), id__lt=_id_at(end)).values("id")[:_RUNS_A_PERIOD]
        steps = Step.objects.filter(run__in=some, name__regex=name, status__in=_OUTCOMES)
        notes = steps.values_list("notes", flat=True)[:_STEPS_A_PERIOD]
        if asked := [_went_to_a_person(each or {}) for each in notes]:
            moment = timezone.localtime(max(start, first))
            label = dateformat.format(moment, "H:i" if now - first < timedelta(days=1) else "j M H:i")
            points.append(Point(moment.timestamp(), sum(asked) / len(asked), label=label))
    return points


def _went_to_a_person(notes: JsonObject) -> bool:
    return "ticket" in notes and "reused_from" not in notes.get("decision", ())


def _id_at(moment: datetime) -> UUID:
    return ordered_ids(moment.timestamp(), 1)[0]
