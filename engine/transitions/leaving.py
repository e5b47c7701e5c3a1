"""Leaving runs to a worker that has what this one lacks."""

import time
from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction

from engine.core.states import RunStatus
from engine.flows.requirements import REPORT_SECONDS, Lack
from engine.models import Requirement, Run
from engine.runtime import live, wakeups
from engine.sql.reads import limit_idling
from engine.transitions.records import RunRecord

Left = tuple[RunRecord, Lack]


def mark_left(left: Sequence[Left]) -> None:
    """Call it in the transaction that has just released these runs. Leasing a run takes its mark away."""
    if not left:
        return
    now = time.time()
    by_work: dict[str, list[Left]] = defaultdict(list)
    for record, lack in left:
        by_work[lack.work].append((record, lack))
    for _, group in sorted(by_work.items()):  # In one order, so that two workers cannot deadlock.
        record, lack = group[0]
        requirement = Requirement(
            key=lack.key,
            flow_id=record.flow_id,
            work=lack.work,
            reasons=lack.reasons,
            left_at=now,
            unmet_at=now + 2 * REPORT_SECONDS,
        )
        Requirement.objects.bulk_create(
            [requirement], update_conflicts=True, unique_fields=["key"], update_fields=["reasons", "left_at"]
        )
        runs = Run.objects.filter(id__in=[each.id for each, _ in group])
        runs.update(requirement=requirement)
        runs.filter(status=RunStatus.RUNNING).update(status=RunStatus.QUEUED)
    live.announce(live.RUNS, *(live.run_topic(record.id) for record, _ in left))
    wakeups.wake()


def leave_untouched(left: Sequence[Left]) -> None:
    """Releases leased runs whose definitions cannot be read. Only a worker that can will take them again."""
    with transaction.atomic():
        limit_idling()
        mark_left(
            [
                (record, lack)
                for record, lack in left
                if Run.objects.filter(id=record.id, lease=record.lease).update(lease=None, due_at=None)
            ]
        )
