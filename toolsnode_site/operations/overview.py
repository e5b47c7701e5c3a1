"""The figures of the home page. Each has a time window or a cap, so none costs more as history grows."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db.models import Min, QuerySet
from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.core.states import ENDED, RunStatus
from engine.flows.versions import TEST_FLOW
from engine.metrics.snapshots import last_hour
from engine.models import Flow, Run
from engine.runner.worker_status import current_worker_status
from engine.runtime import clock
from engine.web.charts import ColumnSeries
from review.models import IS_OPEN, Task
from review.tasks.access import readable_queues
from review.tasks.listing import COUNT_CAP, open_counts

RUN_CAP = 9999
DAY = 86_400
MOST_LISTED = 6


@dataclass(frozen=True)
class Figure:
    name: str
    count: int
    capped: bool
    """The true count may be higher."""
    since: datetime | None = None


def overview(user: Actor) -> dict[str, Any]:
    hour = last_hour()
    layers = [
        ColumnSeries(name, [outcomes.get(key, 0) for outcomes in hour.outcomes.values()], tone)
        for name, key, tone in (
            (_("Succeeded"), "succeeded", "good"),
            (_("From the cache"), "cached", "busy"),
            (_("The tool asked a person"), "paused", "warn"),
            (_("Failed"), "failed", "bad"),
        )
    ]
    tests = Flow.objects.filter(name=TEST_FLOW).values_list("id", flat=True).first()
    runs = Run.objects.exclude(flow=tests) if tests else Run.objects.all()
    states = [_count(runs, status) for status in RunStatus]
    return {
        "paused": list(
            Flow.objects.filter(paused_at__isnull=False).order_by("name").values_list("name", flat=True)
        ),
        "states": states,
        "most_runs": max(state.count for state in states),
        "minutes": [datetime.fromtimestamp(minute * 60, UTC) for minute in hour.outcomes],
        "layers": [layer for layer in layers if any(layer.values)],
        "calls": sum(sum(layer.values) for layer in layers),
        "failing_flows": _failures(runs),
        "failing_nodes": sorted((n for n in hour.nodes if n.failed), key=lambda n: -n.failed)[:MOST_LISTED],
        "slow_nodes": sorted(hour.nodes, key=lambda node: -node.mean)[:MOST_LISTED],
        "queues": _queues(user),
        "worker_status": current_worker_status(),
    }


def _runs(runs: QuerySet[Run], status: RunStatus) -> QuerySet[Run]:
    """The runs of one status, newest first. For an ended status, only those started in the last day."""
    runs = runs.filter(status=status).order_by("-id")
    # An id begins with its run's start, in milliseconds.
    return runs.filter(id__gte=UUID(int=int((clock.now() - DAY) * 1000) << 80)) if status in ENDED else runs


def _count(runs: QuerySet[Run], status: RunStatus) -> Figure:
    count = _runs(runs, status).values("id")[: RUN_CAP + 1].count()
    return Figure(status.value, min(count, RUN_CAP), count > RUN_CAP)


def _failures(runs: QuerySet[Run]) -> list[Figure]:
    flows = list(_runs(runs, RunStatus.FAILED).values_list("flow_id", flat=True)[: COUNT_CAP + 1])
    worst = dict(Counter(flows[:COUNT_CAP]).most_common(MOST_LISTED))
    names = dict(Flow.objects.filter(id__in=worst).values_list("id", "name"))
    return [Figure(names.get(flow, ""), count, len(flows) > COUNT_CAP) for flow, count in worst.items()]


def _queues(user: Actor) -> list[Figure]:
    figures = []
    for name, count in Counter(open_counts(readable_queues(user))).most_common(MOST_LISTED):
        # No index has a queue's tasks by age, so this is the oldest of those that are next in line.
        first = Task.objects.filter(IS_OPEN, queue=name).order_by("rank", "id")[: COUNT_CAP + 1]
        if count and (oldest := first.aggregate(at=Min("created_at"))["at"]):
            figures.append(Figure(name, min(count, COUNT_CAP), count > COUNT_CAP, oldest))
    return figures
