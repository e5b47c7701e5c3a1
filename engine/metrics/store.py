"""The metrics of all workers, summed in the database, so that one scrape covers every process and host."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from engine.core.values import digest
from engine.models import AttemptTally
from engine.runtime.locks import lock_row

BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, float("inf"))
"""The histogram's upper bounds in seconds.

A tally is a count for each bucket, followed by the total seconds.
"""

Labels = tuple[str, str, str, str]
Tallies = dict[Labels, list[float]]


def empty_tally() -> list[float]:
    return [0] * (len(BUCKETS) + 1)


def add_tallies(tallies: Tallies) -> None:
    rows = {digest(labels): (labels, tally) for labels, tally in tallies.items()}
    with lock_row("metrics"):
        before = {key: row.tally for key, row in AttemptTally.objects.in_bulk(rows).items()}
        sums = [
            AttemptTally(key=key, labels=labels, tally=_sum(tally, before.get(key) or empty_tally()))
            for key, (labels, tally) in rows.items()
        ]
        AttemptTally.objects.bulk_create(
            sums, update_conflicts=True, unique_fields=["key"], update_fields=["tally"]
        )


def render_metrics() -> bytes:
    """Returns the stored metrics in Prometheus's text format. It queries the database."""
    return generate_latest(_Stored())


def _sum(first: list[float], second: list[float]) -> list[float]:
    return [one + other for one, other in zip(first, second, strict=True)]


class _Stored(Collector):
    def collect(self) -> Iterator[HistogramMetricFamily]:
        histogram = HistogramMetricFamily(
            "toolsnode_attempt_duration_seconds",
            "How long attempts took, with all their middleware.",
            labels=["flow", "node", "tool", "outcome"],
        )
        bounds = [*(str(float(bound)) for bound in BUCKETS[:-1]), "+Inf"]
        for labels, (*counts, seconds) in sorted(AttemptTally.objects.values_list("labels", "tally")):
            histogram.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), seconds)
        yield histogram
