"""The periodic jobs that check, start, cancel and finally delete uploaded files."""

import logging
import time
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db import DatabaseError, InterfaceError
from django.db.models import QuerySet

from engine.actors import Actor
from engine.core.errors import Conflict, InvalidInput
from engine.models import Upload
from engine.models.uploads import Stage
from engine.runtime import clock, leases
from engine.uploads.cancelling import cancel_batch
from engine.uploads.checking import check
from engine.uploads.progress import runs_of
from engine.uploads.receiving import leave_for_checking, stored_file
from engine.uploads.starting import confirm, start_block

UNSTARTED_FOR = timedelta(days=7)
_FIRST_CHECK = 1
"""An upload's revision once it has been checked for the first time."""
_log = logging.getLogger("toolsnode.files")


def advance_due() -> None:
    for upload_id in _due().order_by("due_at").values_list("id", flat=True):
        _advance(upload_id)


def advance_if_small(upload_id: UUID) -> None:
    """Checks or starts a small file in this process, so that the user need not wait for a runner."""
    upload = Upload.objects.get(id=upload_id)
    # A workbook is packed, and slow to read.
    most_bytes = 30_000 if upload.name.lower().endswith((".xlsx", ".xlsm")) else 200_000
    sizes = upload.pieces.values_list("data", flat=True)[:2]
    if sum(map(len, sizes)) <= most_bytes and not upload.is_cancelled:
        _advance(upload_id)


def start_if_faultless(upload_id: UUID, *, user: Actor) -> None:
    """Checks a new batch of documents, and starts it unless its preview has something to say."""
    leave_for_checking(upload_id)
    advance_if_small(upload_id)
    with suppress(Conflict, InvalidInput):
        confirm(upload_id, _FIRST_CHECK, user=user)
    advance_if_small(upload_id)


def remove_old_uploads() -> None:
    """Removes the files that were never started, and those whose runs have all been removed."""
    old = Upload.objects.filter(created_at__lt=clock.now_datetime() - UNSTARTED_FOR).defer("report")
    old.filter(first_run=None).delete()
    for upload in old.filter(stage__in=(Stage.STARTED, Stage.CANCELLED)).order_by("created_at")[:1000]:
        if not runs_of(upload).exists():
            upload.delete()


def _due() -> QuerySet[Upload]:
    return Upload.objects.filter(due_at__lte=clock.now())


def _advance(upload_id: UUID) -> None:
    upload = _due().filter(id=upload_id).first()
    if upload and upload.stage == Stage.CHECKING:
        with suppress(Conflict):
            _check(upload)
    while upload and upload.stage == Stage.STARTING:
        upload = start_block(upload_id)
        time.sleep(0.02)  # SQLite's writers do not queue: without a gap, the others would get no turn.
    while upload and upload.stage == Stage.CANCELLING and cancel_batch(upload):
        time.sleep(0.02)


def _check(upload: Upload) -> None:
    unclaimed = _due().filter(id=upload.id, revision=upload.revision, stage=Stage.CHECKING)
    upload.revision += 1
    # Nothing is written during the first pass over a file, so the first lease is a long one.
    upload.due_at = leases.expiry(periods=4)
    if not unclaimed.update(revision=upload.revision, due_at=upload.due_at):
        return
    try:
        with stored_file(upload) as file:
            check(upload, file)
    except (Conflict, DatabaseError, InterfaceError):
        raise
    except Exception as error:  # It would be the same every time, so the user is told.
        _log.exception("The file %s could not be checked.", upload.id)
        Upload.objects.filter(id=upload.id, revision=upload.revision).update(
            stage=Stage.CHECKED, due_at=None, report={"refusal": f"The file could not be read: {error!r}"}
        )
