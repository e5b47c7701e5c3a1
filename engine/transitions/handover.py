"""Hands runs over to other workers, when this one lacks a tool, a layer or a credential that they need."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction

from engine.core.states import RunStatus
from engine.flows.requirements import REPORT_SECONDS, UnmetRequirement
from engine.models import Requirement, Run
from engine.runtime import clock, live, wakeups
from engine.sql.reads import limit_idle_time
from engine.transitions.records import RunRecord

Handover = tuple[RunRecord, UnmetRequirement]


def record_handovers(handovers: Sequence[Handover]) -> None:
    """Records what each run requires until its next lease. Call it in the transaction that released it."""
    if not handovers:
        return
    now = clock.now()
    by_work: dict[str, list[Handover]] = defaultdict(list)
    for record, unmet in handovers:
        by_work[unmet.work].append((record, unmet))
    for _, group in sorted(by_work.items()):  # In one order, so that two workers cannot deadlock.
        record, unmet = group[0]
        requirement = Requirement(
            key=unmet.key,
            flow_id=record.flow_id,
            work=unmet.work,
            reasons=unmet.reasons,
            left_at=now,
            unmet_at=now + 2 * REPORT_SECONDS,
        )
        Requirement.objects.bulk_create(
            [requirement], update_conflicts=True, unique_fields=["key"], update_fields=["reasons", "left_at"]
        )
        runs = Run.objects.filter(id__in=[each.id for each, _ in group])
        runs.update(requirement=requirement)
        runs.filter(status=RunStatus.RUNNING).update(status=RunStatus.QUEUED)
    live.announce(live.RUNS, *(live.run_topic(record.id) for record, _ in handovers))
    wakeups.wake()


def hand_over_unreadable(handovers: Sequence[Handover]) -> None:
    """Releases leased runs whose definitions cannot be read. Only a worker that can read them takes them."""
    with transaction.atomic():
        limit_idle_time()
        record_handovers(
            [
                (record, unmet)
                for record, unmet in handovers
                if Run.objects.filter(id=record.id, lease=record.lease).update(lease=None, due_at=None)
            ]
        )
