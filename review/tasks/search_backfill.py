"""Makes searchable the tasks that were stored without their search text.

A migration cannot do it: what a task shows follows from its flow's compiled plan.
"""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any
from uuid import UUID

from django.db import transaction

from engine.core.errors import InvalidInput
from engine.flows import versions
from engine.models import Run, Step
from review.models import RunText, Task
from review.tasks import search

logger = logging.getLogger(__name__)

_AT_A_TIME = 200


def backfill_search() -> None:
    """Newest runs first, since most open tasks are theirs. Safe on all workers at once."""
    missing = Task.objects.filter(search_text=None).order_by("-run_id")
    while found := list(missing.values_list("run_id", "id")[:_AT_A_TIME]):
        for run_id in dict.fromkeys(run_id for run_id, _ in found):
            _fill(run_id, [task_id for of_run, task_id in found if of_run == run_id])


def _fill(run_id: UUID, task_ids: Sequence[int]) -> None:
    @cache
    def output_of(step: str) -> Any:
        return Step.objects.filter(run=run_id, name=step).values_list("output", flat=True).first()

    texts: dict[int, str] = {}
    shared: dict[tuple[str, str], RunText] = {}
    for task_id in task_ids:
        if not (task := Task.objects.filter(id=task_id).first()):
            continue
        key, upstream = (task.node, task.queue_id), {}
        try:
            if run := Run.objects.only("version", "pins").filter(id=run_id).first():
                plan = versions.plan_of(run.version_id, run.pins)
                upstream = {name: output_of(name) for name in plan.ancestors(task.step)}
                if key not in shared:
                    shared[key] = search.run_text(task, plan, run.input, upstream, lead=())
        except (ValueError, LookupError, InvalidInput):
            logger.warning("Task %s is searched by its own values only: its run cannot be read.", task_id)
            shared.setdefault(key, RunText(run_id=run_id, node=task.node, queue=task.queue_id))
        texts[task_id] = search.task_text(task, upstream)
    with transaction.atomic():
        # Whatever a task that opened meanwhile has stored is newer.
        RunText.objects.bulk_create(shared.values(), ignore_conflicts=True)
        for task_id, text in texts.items():
            Task.objects.filter(id=task_id, search_text=None).update(search_text=text)
