"""The daily tallies as Prometheus counters. Pruning or erasing runs does not lower them."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from engine.metrics.tallies import sums_by
from engine.models.tallies import DailyTally, EndedRunTally, UsageTally

_COUNTERS: dict[type[DailyTally], dict[str, tuple[str, str]]] = {
    EndedRunTally: {"runs": ("ended_runs", "Runs that have ended. One that is rerun counts each time.")},
    UsageTally: {
        "requests": ("model_requests", "Requests that a model answered."),
        "prompt_tokens": ("prompt_tokens", "Tokens that models were sent."),
        "completion_tokens": ("completion_tokens", "Tokens that models wrote."),
        "cost": ("model_cost", "The cost of the requests that had a price."),
        "unpriced": ("unpriced_requests", "Requests to a model that had no price."),
    },
}


class Counters(Collector):
    def collect(self) -> Iterator[CounterMetricFamily]:
        for model, counters in _COUNTERS.items():
            sums = sums_by(model._default_manager.all(), model.labels)
            for figure, (name, description) in counters.items():
                counter = CounterMetricFamily(f"toolsnode_{name}", description, labels=model.labels)
                for each in sums:
                    # A sum of floats varies with their order, and Prometheus takes any fall for a reset.
                    counter.add_metric([each[label] for label in model.labels], float(f"{each[figure]:.12g}"))
                yield counter
