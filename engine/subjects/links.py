"""Which events and shared rows belong to a run."""

from collections.abc import Collection, Iterable
from typing import TypeVar
from uuid import UUID

from django.db import models
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from engine.core.values import load
from engine.models import Step, TakenEvent

_Row = TypeVar("_Row", bound=models.Model)
_COUNTING_BITS = 32
"""The ids of runs that start together count up from a random one, and so are closer than any two others."""


def started_with(rows: QuerySet[_Row], run_ids: Iterable[UUID]) -> QuerySet[_Row]:
    """The rows whose `first_run` is one of these runs, or the first of a bulk start or a file with one."""
    highest = {run_id.int >> _COUNTING_BITS: run_id for run_id in sorted(run_ids)}
    near = Q(pk__in=[])
    for block, run_id in highest.items():
        near |= Q(first_run__range=(UUID(int=max(block - 1, 0) << _COUNTING_BITS), run_id))
    return rows.filter(near)


def is_started_with(first_run: UUID, run_id: UUID) -> bool:
    return first_run <= run_id <= last_possible_run(first_run)


def last_possible_run(first_run: UUID) -> UUID:
    return UUID(int=first_run.int + 2**_COUNTING_BITS)


def event_keys(run_ids: Collection[UUID]) -> set[tuple[UUID, str, str]]:
    """The run, name and key of each event that these runs took or waited for."""
    found = set(TakenEvent.objects.filter(run__in=run_ids).values_list("run", "event__name", "event__key"))
    steps = Step.objects.filter(run__in=run_ids).annotate(text=Cast("notes", TextField()))
    for run_id, text in steps.filter(text__contains='"event":').values_list("run", "text").iterator(100):
        try:
            wait = load(text)["event"]
            found.add((run_id, wait["name"], wait["key"]))
        except (ValueError, KeyError, TypeError):  # The word was in a value, or the run is corrupt.
            continue
    return found
