"""Deletes runs that ended long ago. A row that refers to such a run follows its own `on_delete`."""

import time
from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from django.db import models, transaction
from django.db.models import Count, Exists, OuterRef, QuerySet

from engine.core.states import ENDED, StepStatus
from engine.models import Run, Step
from engine.runtime import live
from engine.subjects.outliving import note_pruned, remove_needless_subjects

_PAGE = 200
_ROWS_A_TRANSACTION = 5000


def prune_runs(before: datetime, *, dry_run: bool = False) -> int:
    """Deletes the runs that ended before then, with their steps, and counts them.

    It works in small transactions, and is safe on several workers at once. A rerun either comes first,
    and its run is kept whole, or finds no run.
    """
    count = 0
    for page in _pages(before):
        old = list(prunable_runs(before).filter(id__in=page).values_list("id", flat=True))
        count += len(old) if dry_run else sum(_delete(chunk, before) for chunk in _chunks(old))
    if not dry_run:
        remove_needless_subjects()
    return count


def _pages(before: datetime) -> Iterator[list[UUID]]:
    # Ids are in order of creation, so this stops at the young runs without an index on when they ended.
    runs = Run.objects.order_by("id").values_list("id", "created_at")
    page = list(runs[:_PAGE])
    while page:
        yield [run_id for run_id, _ in page]
        if all(created_at >= before for _, created_at in page):
            return
        page = list(runs.filter(id__gt=page[-1][0])[:_PAGE])


def prunable_runs(before: datetime) -> QuerySet[Run]:
    # An ended run is still due, or leased, until a `once` call that had already begun has finished.
    runs = Run.objects.filter(status__in=ENDED, finished_at__lt=before, lease=None, due_at=None)
    # A step that waits in an ended run has an unknown outcome, which a person has yet to settle.
    runs = runs.exclude(Exists(Step.objects.filter(run=OuterRef("pk"), status=StepStatus.WAITING)))
    for relation in Run._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ManyToOneRel) and relation.on_delete is models.PROTECT:
            referrers = relation.field.model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            runs = runs.exclude(Exists(referrers))
    return runs


def _chunks(run_ids: list[UUID]) -> Iterator[list[UUID]]:
    steps = dict(Step.objects.filter(run__in=run_ids).values_list("run").annotate(count=Count("*")))
    chunk: list[UUID] = []
    rows = 0
    for run_id in run_ids:
        chunk.append(run_id)
        rows += 1 + steps.get(run_id, 0)
        if rows >= _ROWS_A_TRANSACTION or run_id == run_ids[-1]:
            yield chunk
            chunk, rows = [], 0


def _delete(run_ids: list[UUID], before: datetime) -> int:
    began = time.monotonic()
    with transaction.atomic():
        unchanged = prunable_runs(before).filter(id__in=run_ids).select_for_update(skip_locked=True)
        locked = list(unchanged.values_list("id", flat=True))
        note_pruned(locked)
        Run.objects.filter(id__in=locked).only("id").delete()
        live.announce(live.RUNS)
    # SQLite's writers do not queue: without a gap, none of them would get a turn.
    time.sleep(min(time.monotonic() - began, 1))
    return len(locked)
