"""Gives subjects to the runs that were stored before their flow had the key."""

from django.db import transaction
from django.db.models import Exists, OuterRef

from engine.core.errors import Conflict
from engine.flows import versions
from engine.models import Run, Step
from engine.models.subjects import RunSubject
from engine.subjects.storing import run_scope, subject_from

_PAGE = 100


def backfill_subjects(flow: str) -> tuple[int, int]:
    """Evaluates the current version's subject on each of the flow's runs that has none.

    Counts the runs that got a subject, and those that still have none.
    """
    plan = versions.current_plan(flow)
    if plan.subject is None:
        raise Conflict(f"The current version of '{flow}' has no subject. Publish one that has.")
    nodes = [name for name in plan.subject.names if name in plan.nodes]
    has_subject = Exists(RunSubject.objects.filter(run=OuterRef("pk")))
    lacking = Run.objects.filter(~has_subject, flow=versions.current_ids(flow)[0]).order_by("id")
    ids = lacking.values_list("id", flat=True)
    seen = found = 0
    page = list(ids[:_PAGE])
    while page:
        rows = []
        # The lock keeps an erasure or a pruning from ending before the subject is stored.
        with transaction.atomic():
            runs = lacking.filter(id__in=page).select_for_update().only("input", "version", "started_by")
            for run in runs.iterator(10):
                scope = dict.fromkeys(nodes) | dict(
                    Step.objects.filter(run=run, name__in=nodes).values_list("name", "output")
                )
                scope |= {"input": run.input, "run": run_scope(run.id, run.version_id, run.started_by_id)}
                if subject := subject_from(plan, scope):
                    rows.append(RunSubject(run=run, subject=subject))
            RunSubject.objects.bulk_create(rows, ignore_conflicts=True)
        seen, found = seen + len(page), found + len(rows)
        page = list(ids.filter(id__gt=page[-1])[:_PAGE])
    return found, seen - found
