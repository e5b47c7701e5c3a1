"""Erases how runs were started: their idempotency keys and their files. A repeat is still recognised."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet

from engine.models import StartedFile, StartKey, Upload
from engine.models.uploads import Stage
from engine.sql.audit_log_guard import ERASED
from engine.subjects.digests import ERASED_KEY_MARK, erased_key, keyed_digest
from engine.subjects.links import started_with

_KEPT_OF_A_REPORT = ("fields", "cancelled_by")


def erase_keys(run_ids: Collection[UUID]) -> None:
    for used in started_with(StartKey.objects.all(), run_ids):
        if not used.key.startswith(ERASED_KEY_MARK):  # As after erasing another run of its bulk start.
            used.key, used.input_digest = erased_key(used.key), keyed_digest(used.input_digest)
            used.save(update_fields=["key", "input_digest"])


def uploads_of(run_ids: Collection[UUID]) -> QuerySet[Upload]:
    return started_with(Upload.objects.all(), run_ids)


def erase_files(run_ids: Collection[UUID]) -> set[UUID]:
    """Returns the files of rows, and the batches of documents, that these runs came from."""
    for started in started_with(StartedFile.objects.exclude(name=ERASED), run_ids):
        if not started.is_document:
            started.rows_digest = keyed_digest(started.rows_digest)
            started.bytes_digest = started.bytes_digest and keyed_digest(started.bytes_digest)
        elif started.first_run not in run_ids:
            continue
        started.name = ERASED
        started.save(update_fields=["name", "rows_digest", "bytes_digest"])
    uploads = list(uploads_of(run_ids).select_for_update().order_by("id"))
    for upload in uploads:
        if upload.bad_rows or upload.documents or upload.stage == Stage.CANCELLED:
            _erase_rows(upload, set(run_ids))
        columns = upload.report.get("layout", upload.report).get("columns", {})
        upload.report = {key: upload.report[key] for key in _KEPT_OF_A_REPORT if key in upload.report}
        upload.report["layout"] = {"columns": {field: field for field in columns.values() if field}}
        upload.name, upload.options = ERASED, {}
        upload.save(update_fields=["name", "options", "report"])
    return {upload.id for upload in uploads}


def _erase_rows(upload: Upload, run_ids: set[UUID]) -> None:
    """A row that never became a run has no subject and may be about anyone, so it is blanked too."""
    blank = [{upload.documents["field"]: ERASED}] if upload.documents else []
    index = 0
    for block_id in list(upload.blocks.order_by("id").values_list("id", flat=True)):
        block = upload.blocks.get(id=block_id)
        rows = []
        for line, fault, *cells in block.rows:
            stays = not fault and index < upload.started_rows and upload.run_id(index) not in run_ids
            rows.append([line, fault and ERASED, *(cells if stays else blank)])
            index += not fault
        if rows != block.rows or block.inputs:
            upload.blocks.filter(id=block_id).update(rows=rows, inputs=None)
