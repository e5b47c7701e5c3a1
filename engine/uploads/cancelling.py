"""Cancelling all of a file's runs, and the rows that have none yet."""

import logging
from contextlib import suppress
from uuid import UUID

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import DatabaseError, InterfaceError, transaction
from django.db.models import QuerySet

from engine import access
from engine.actors import SYSTEM, Actor
from engine.core.errors import Conflict, NotFound
from engine.core.states import RunStatus
from engine.models import Run, Upload
from engine.models.uploads import Stage
from engine.runtime import clock, live
from engine.transitions import cancel_run
from engine.transitions.leases import stop_runs
from engine.uploads.progress import runs_of
from engine.uploads.receiving import topic

BATCH = 100
_log = logging.getLogger("toolsnode.files")


def cancel_file(upload_id: UUID, *, user: Actor) -> None:
    """From here on no row starts, no side effect begins and no task is decided. Any runner does the rest."""
    access.require(user, access.OPERATE_RUNS)
    with transaction.atomic():
        upload = Upload.objects.select_for_update().get(id=upload_id)
        if not upload.is_confirmed:
            raise NotFound("The file has not been started.")
        stop_runs(runs_of(upload))
        upload.stage, upload.due_at = Stage.CANCELLING, clock.now()
        upload.report["cancelled_by"] = user.pk
        upload.save(update_fields=["stage", "due_at", "report"])
        upload.pieces.all().delete()
        upload.attachments.all().delete()
    cancel_batch(upload)


def cancel_batch(upload: Upload) -> bool:
    """Cancels some runs, those that are being executed first. Returns whether to go on."""
    user = get_user_model().objects.filter(pk=upload.report["cancelled_by"]).first()
    # The cancel goes on even if its user has since been deleted, or has lost the right.
    actor = user if user and user.has_perm(access.OPERATE_RUNS) else SYSTEM
    ids: list[UUID] = []
    for unleased in (False, True):
        ids += (
            _unfinished(upload)
            .filter(lease__isnull=unleased)
            .values_list("id", flat=True)[: BATCH - len(ids)]
        )
    cancelled = sum(_cancel(run_id, actor) for run_id in ids)
    cancelling = Upload.objects.filter(id=upload.id, stage=Stage.CANCELLING)
    if cancelled == len(ids) < BATCH and not _unfinished(upload).exists():
        cancelling.update(stage=Stage.CANCELLED, due_at=None)
        cancelled = 0
    else:  # Other runners leave the file alone for a while, though cancelling a run twice is harmless.
        cancelling.update(due_at=clock.now() + min(settings.TOOLSNODE_LEASE_SECONDS, 3))
    live.announce(topic(upload.id))
    return cancelled > 0


def _unfinished(upload: Upload) -> QuerySet[Run]:
    return (
        runs_of(upload).filter(finished_at=None).exclude(status__in=(RunStatus.SUCCEEDED, RunStatus.FAILED))
    )


def _cancel(run_id: UUID, user: Actor) -> bool:
    try:
        with suppress(Conflict, NotFound):  # It has just ended, or been pruned.
            cancel_run(run_id, user=user)
    except (DatabaseError, InterfaceError):
        raise
    except Exception:  # One unreadable run must not keep the others going.
        _log.exception("The run %s could not be cancelled.", run_id)
        return False
    return True
