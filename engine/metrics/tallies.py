"""Reads and merges the daily tallies.

Writers only insert rows, so that none waits for another's lock. A periodic job merges the rows that have the
same day and labels, which keeps the tables small however many runs there are.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

from django.db.models import Q, QuerySet, Sum

from engine.core.values import JsonObject
from engine.models.tallies import DailyTally, EndedRunTally, UsageTally
from engine.runtime import clock
from engine.runtime.locks import lock_row

MERGE_SECONDS = 30
_ROWS_A_TRANSACTION = 2000


def today() -> date:
    return clock.now_datetime().date()


def sums_by(tallies: QuerySet[Any], labels: Sequence[str]) -> list[JsonObject]:
    """It is one statement, so a merge that happens meanwhile cannot change a sum."""
    figures = tallies.model.figures
    rows = tallies.values_list(*labels).annotate(*(Sum(each) for each in figures)).order_by(*labels)
    return [dict(zip([*labels, *figures], row, strict=True)) for row in rows]


def merge_tallies() -> None:
    """A periodic job."""
    for model in (UsageTally, EndedRunTally):
        more = model.objects.filter(is_merged=False).exists()
        while more:
            more = _merge_some(model) == _ROWS_A_TRANSACTION


def _merge_some(model: type[DailyTally]) -> int:
    tallies = model._default_manager
    with lock_row("tallies"):
        new = dict(tallies.filter(is_merged=False).values_list("pk", "day")[:_ROWS_A_TRANSACTION])
        rows = tallies.filter(Q(pk__in=new) | Q(is_merged=True, day__in=set(new.values())))
        sums = sums_by(rows, ["day", *model.labels])
        rows.delete()
        tallies.bulk_create(model(is_merged=True, **each) for each in sums)
    return len(new)
