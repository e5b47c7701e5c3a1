"""Usage by day, flow, node and model. It names no run, so pruning and erasure leave it as it is."""

from collections.abc import Iterable, Sequence
from datetime import date

from engine.core.values import JsonObject
from engine.metrics.tallies import sums_by, today
from engine.models.tallies import UsageTally
from engine.usage.lines import UsageLine


def tally_row(line: UsageLine) -> JsonObject:
    """The fields of the `UsageTally` that adds this line to today's totals."""
    row = line._asdict() | {"day": today().isoformat(), "cost": line.priced_cost}
    del row["billionths"]
    return row


def add_to_totals(lines: Iterable[UsageLine]) -> None:
    """For requests that belong to no run."""
    UsageTally.objects.bulk_create(UsageTally(**tally_row(line)) for line in lines)


def totals_between(first: date, last: date, by: Sequence[str]) -> list[JsonObject]:
    """The sums over these days, one for each value of the fields in `by`, the costliest first."""
    rows = sums_by(UsageTally.objects.filter(day__range=(first, last)), by)
    return sorted(rows, key=lambda row: (-row["cost"], -row["prompt_tokens"] - row["completion_tokens"]))
