"""All metrics: the workers' tallies, and gauges of the work that is outstanding."""

from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings
from django.db.models import Count, Min
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError
from rq import Worker

from engine.core.states import ENDED, RunStatus
from engine.metrics.counters import Counters
from engine.metrics.store import render_metrics
from engine.models import Run
from engine.runtime import clock
from review.models import IS_OPEN, Queue, Task
from toolsnode_site.operations.readiness import redis_client


def all_metrics() -> bytes:
    """Prometheus's text format. Finished runs and tasks add nothing to its cost."""
    return render_metrics() + generate_latest(Counters()) + generate_latest(_Outstanding())


class _Outstanding(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        runs = GaugeMetricFamily("toolsnode_runs", "Runs that have not ended.", labels=["status"])
        for status in RunStatus:
            if status not in ENDED:
                runs.add_metric([status.value], Run.objects.filter(status=status).count())
        yield runs
        yield from _queues()
        if settings.TOOLSNODE_CLUSTER:
            with suppress(RedisError):
                # Not `Worker.count`, which goes on counting the dead until a live worker tidies up.
                alive = len(Worker.all(connection=redis_client()))
                yield GaugeMetricFamily("toolsnode_workers", "Workers that are alive.", alive)


def _queues() -> Iterator[GaugeMetricFamily]:
    depth = GaugeMetricFamily("toolsnode_open_tasks", "Tasks that wait for a person.", labels=["queue"])
    age = GaugeMetricFamily("toolsnode_oldest_task_seconds", "The oldest open task's age.", labels=["queue"])
    rows = Task.objects.filter(IS_OPEN).values_list("queue").annotate(count=Count("*"), at=Min("created_at"))
    found, now = {queue: rest for queue, *rest in rows}, clock.now_datetime()
    for queue in Queue.with_operators.values_list("name", flat=True):
        count, oldest = found.get(queue, (0, now))
        depth.add_metric([queue], count)
        age.add_metric([queue], (now - oldest).total_seconds())
    yield from (depth, age)
