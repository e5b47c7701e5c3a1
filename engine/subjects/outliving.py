"""Keeps a pruned run's subject for as long as anything else of the run is stored, and no longer."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Exists, Min, OuterRef

from engine.attachments.removal import unreferred
from engine.models import AuditEntry, CachedOutput, Message, Run, RunAttachment, StartedFile, StartKey
from engine.models.subjects import PrunedAttachment, PrunedEventKey, RunSubject
from engine.runtime import clock
from engine.subjects.links import event_keys, is_started_with, started_with

_PAGE = 200


def note_pruned(run_ids: Collection[UUID]) -> None:
    """Call it in the transaction that deletes the runs, before it does."""
    PrunedEventKey.objects.bulk_create(
        PrunedEventKey(run_id=run_id, name=name, key=key) for run_id, name, key in event_keys(run_ids)
    )
    held = RunAttachment.objects.filter(run__in=run_ids).values_list("run", "attachment")
    PrunedAttachment.objects.bulk_create(PrunedAttachment(run_id=run, attachment=id) for run, id in held)
    RunSubject.objects.filter(run__in=run_ids).update(pruned_at=clock.now_datetime())


def remove_needless_subjects() -> None:
    """Deletes the subjects of the pruned runs of which nothing is left."""
    PrunedAttachment.objects.exclude(Exists(unreferred().filter(id=OuterRef("attachment")))).delete()
    waiting = RunSubject.objects.filter(pruned_at__isnull=False)
    # A notice may quote any run that was there when it was written.
    if oldest_notice := Message.objects.filter(run=None).aggregate(at=Min("queued_at"))["at"]:
        waiting = waiting.filter(pruned_at__lt=oldest_notice)
    last = 0
    while page := dict(waiting.filter(id__gt=last).order_by("id").values_list("id", "run")[:_PAGE]):
        last, runs = max(page), set(page.values())
        lasting = with_lasting_data(runs) | _with_keys_or_files(runs)
        RunSubject.objects.filter(run__in=lasting).update(pruned_at=None)
        RunSubject.objects.filter(run__in=runs - lasting - with_expiring_data(runs)).delete()


def with_lasting_data(run_ids: set[UUID]) -> set[UUID]:
    """Those that have a task, an audit entry, or an event's key."""
    tasks = Run._meta.get_field("tasks").related_model
    found: set[UUID] = set()
    for rows in (tasks._base_manager, AuditEntry.objects, PrunedEventKey.objects):
        found.update(rows.filter(run__in=run_ids).values_list("run", flat=True))
    return found


def _with_keys_or_files(run_ids: set[UUID]) -> set[UUID]:
    found: set[UUID] = set()
    for starts in (StartKey.objects.all(), StartedFile.objects.all()):
        firsts = set(started_with(starts, run_ids).values_list("first_run", flat=True))
        found.update(run for run in run_ids if any(is_started_with(first, run) for first in firsts))
    return found


def with_expiring_data(run_ids: set[UUID]) -> set[UUID]:
    """Those that have a cached output, a callback's message or an unused attachment."""
    tables = (CachedOutput.objects, Message.objects, PrunedAttachment.objects)
    return run_ids & {run for rows in tables for (run,) in rows.filter(run__in=run_ids).values_list("run")}
