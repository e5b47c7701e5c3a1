"""Finds the runs to erase, and removes them with all that the engine has copied from them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from engine import audit_log
from engine.actors import Actor
from engine.attachments.readers import in_pages
from engine.attachments.removal import finish_removals, remove_now
from engine.core.errors import Forbidden
from engine.core.states import ENDED, StepStatus
from engine.core.values import JsonObject
from engine.erasure.events import erase_events, keys_of_runs
from engine.erasure.outbox import erase_messages
from engine.erasure.starts import erase_files, erase_keys, uploads_of
from engine.models import (
    Attachment,
    AuditEntry,
    CachedOutput,
    Run,
    RunAttachment,
    StartedFile,
    StartKey,
    Step,
)
from engine.models.subjects import PrunedAttachment, PrunedEventKey, RunSubject
from engine.models.uploads import Stage
from engine.runtime import live
from engine.runtime.locks import lock_row
from engine.sql.audit_log_guard import blank_details
from engine.sql.file_compaction import remove_deleted_bytes
from engine.subjects.digests import secret_tag
from engine.subjects.links import is_started_with
from engine.subjects.outliving import with_expiring_data, with_lasting_data
from engine.subjects.reading import run_ids_about

ERASE_RUNS = "engine.delete_run"


@dataclass
class Erased:
    """What has gone so far, and what stays because something else holds it."""

    attachments: set[UUID] = field(default_factory=set)
    kept_attachments: set[UUID] = field(default_factory=set)
    events: set[int] = field(default_factory=set)
    kept_events: set[int] = field(default_factory=set)
    files: set[UUID] = field(default_factory=set)
    messages: dict[int, bool] = field(default_factory=dict)
    """Whether each had been sent."""


def require_eraser(user: Actor) -> None:
    if not user.has_perm(ERASE_RUNS):
        raise Forbidden("Your role may not erase runs.")


def runs_to_erase(target: str | UUID) -> list[UUID]:
    """The runs of a subject, or the run with an id if anything of it may be left. Oldest first."""
    if isinstance(target, str):
        return sorted(run_ids_about(target))
    if Run.objects.filter(id=target).exists():
        return [target]
    if "run.erased" in AuditEntry.objects.filter(run=target).values_list("event", flat=True):
        return []
    return [target] if _was_pruned(target) else []


def _was_pruned(run_id: UUID) -> bool:
    """A mistyped id may be close to a real one, so being close to a key's first run is not enough."""
    return (
        RunSubject.objects.filter(run=run_id).exists()
        or bool(with_lasting_data({run_id}) or with_expiring_data({run_id}))
        or StartKey.objects.filter(first_run=run_id).exists()
        or StartedFile.objects.filter(first_run=run_id).exists()
        or any(run_id < each.run_id(each.started_rows) for each in uploads_of([run_id]).defer("report"))
    )


def refusals(run_ids: Collection[UUID]) -> dict[UUID, str]:
    """Why each run that cannot be erased yet cannot."""
    found: dict[UUID, str] = {}
    busy = uploads_of(run_ids).filter(stage__in=(Stage.STARTING, Stage.CANCELLING))
    for first in busy.values_list("first_run", flat=True):
        why = _("Its file is still being started or cancelled. Wait for that.")
        found |= {each: why for each in run_ids if first and is_started_with(first, each)}
    for run_id in Step.objects.filter(run__in=run_ids, status=StepStatus.WAITING).values_list(
        "run", flat=True
    ):
        found[run_id] = _("The outcome of one of its steps is unknown. Settle that in the inbox.")
    states = Run.objects.filter(id__in=run_ids).values_list("id", "status", "finished_at", "lease", "due_at")
    for run_id, status, finished_at, lease, due_at in states:
        if status not in ENDED:
            found[run_id] = _("It has not ended. Let it end, or cancel it.")
        elif finished_at is None or lease is not None or due_at is not None:
            found[run_id] = _("A worker has yet to finish with it. Try again shortly.")
    return found


@contextmanager
def locked_for_erasure(run_ids: Collection[UUID]) -> Iterator[None]:
    """Opens a transaction. A rerun has either come first, and shows in `refusals`, or will find no run.

    Erasures take turns, so that of two runs that share a file, the second is seen to be its last holder.
    """
    with lock_row("erasure"):
        list(Run.objects.filter(id__in=run_ids).order_by("id").select_for_update().values_list("id"))
        yield


def erase_runs(
    run_ids: Collection[UUID],
    erased: Erased,
    *,
    user: Actor,
    models: list[str],
    task_flows: Mapping[UUID, str],
    task_paths: Collection[str],
    task_attachments: Collection[UUID],
) -> None:
    """Call it in `locked_for_erasure`, after deleting the runs' tasks. The last arguments describe those.

    The audit log gets the `models` that learned from them, in case the caller dies before it can report.
    """
    runs = Run.objects.filter(id__in=run_ids)
    flows = {**task_flows, **dict(runs.values_list("id", "flow__name"))}
    keys, attachments = keys_of_runs(run_ids), set(task_attachments)
    for links in (RunAttachment.objects, PrunedAttachment.objects):
        attachments.update(links.filter(run__in=run_ids).values_list("attachment", flat=True))
    runs.only("id").delete()
    for rows in (RunSubject.objects, PrunedEventKey.objects, PrunedAttachment.objects):
        rows.filter(run__in=run_ids).delete()
    # An earlier release did not note which run made an entry, so all of its entries go.
    CachedOutput.objects.filter(Q(run__in=run_ids) | Q(run=None)).delete()

    entry_ids = list(AuditEntry.objects.filter(run__in=run_ids).values_list("id", flat=True))
    details: JsonObject = {"models": models or None, "secret_tag": secret_tag()}
    AuditEntry.objects.bulk_create(
        audit_log.entry("run.erased", user, flow=flows.get(each, ""), run=each, **details) for each in run_ids
    )
    blank_details(entry_ids)

    events, kept_events, of_events = erase_events(keys)
    erased.events |= events
    erased.kept_events = (erased.kept_events | kept_events) - erased.events
    erase_keys(run_ids)
    erased.files |= erase_files(run_ids)
    erased.messages |= erase_messages(run_ids, task_paths)
    _erase_attachments(attachments | of_events, erased)
    live.announce(live.RUNS, *(live.run_topic(str(each)) for each in run_ids))


def finish_erasure(*, vacuum: bool) -> None:
    """Deletes the bytes that the rows have left behind, also those of an erasure that was interrupted."""
    remove_deleted_bytes(vacuum=vacuum)
    finish_removals()


def _erase_attachments(ids: set[UUID], erased: Erased) -> None:
    def stored() -> set[UUID]:
        found = (
            Attachment.objects.filter(id__in=page).values_list("id", flat=True) for page in in_pages(ids)
        )
        return {id for page in found for id in page}

    before = stored()
    remove_now(sorted(before))
    kept = stored()
    erased.attachments |= before - kept
    erased.kept_attachments = (erased.kept_attachments | kept) - erased.attachments
