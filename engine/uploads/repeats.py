"""Notices that a file or a document has already been started for its flow."""

import hashlib
from collections.abc import Iterable
from io import BufferedIOBase
from typing import IO, cast
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from engine.core.errors import Conflict
from engine.core.values import JsonObject, digest, load
from engine.models import Attachment, Flow, StartedFile, Upload
from engine.subjects.digests import keyed_digest
from engine.uploads.holding import held_by


class AlreadyStarted(Conflict):
    def __init__(self, earlier: StartedFile) -> None:
        super().__init__(
            f"This file has already been started for this flow, as {earlier.name} "
            f"on {timezone.localtime(earlier.started_at):%Y-%m-%d at %H:%M %Z}."
        )
        self.earlier = earlier


class RowsDigest:
    """A digest of a file's good rows, in any order. It recognises a file that was sorted or saved again."""

    def __init__(self, schema: JsonObject) -> None:
        fields = schema.get("properties", {}).items()
        self._defaults = {
            key: each["default"] for key, each in fields if isinstance(each, dict) and "default" in each
        }
        self._sum = 0

    def add(self, values: JsonObject) -> None:
        # A field that has its default counts as left out, as release 0.1.0 stored it.
        given = {key: value for key, value in values.items() if (key, value) not in self._defaults.items()}
        self._sum += int(digest(given), 16)

    def __str__(self) -> str:
        return f"{self._sum % 2**128:032x}"


def bytes_digest(file: IO[bytes]) -> str:
    """A digest of the bytes. It recognises a file even if new options or a new schema change its rows."""
    file.seek(0)
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()


def earlier_start(upload: Upload) -> StartedFile | None:
    """The newest start, for the same flow, of a file with this checked file's bytes or rows.

    For a batch of documents, it is the newest start of any of its good documents.
    """
    if upload.documents:
        starts = document_starts(upload)
        found = (starts[each.sha256] for each in _good_documents(upload) if each.sha256 in starts)
        return max(found, key=lambda start: start.pk, default=None)
    same_rows = upload.report.get("rows_digest", "")
    same = Q(rows_digest__in=[same_rows, keyed_digest(same_rows)])  # Erasure leaves the keyed digests.
    if same_bytes := upload.report.get("bytes_digest"):
        same |= Q(bytes_digest__in=[same_bytes, keyed_digest(same_bytes)])
    return StartedFile.objects.filter(same, flow=upload.flow_id).order_by("id").last()


def document_starts(upload: Upload) -> dict[str, StartedFile]:
    """By digest, the flow's newest start of each attachment that the upload holds."""
    digests = upload.attachments.values("attachment__sha256")
    starts = StartedFile.objects.filter(flow=upload.flow_id, bytes_digest__in=digests).order_by("id")
    return {start.bytes_digest: start for start in starts}


def record_start(upload: Upload, *, again: int | None) -> None:
    """In the transaction that confirms the file, once it has its `first_run`.

    Raises `AlreadyStarted` unless `again` names `earlier_start`.
    """
    lock_starts(upload.flow_id)
    if (earlier := earlier_start(upload)) and earlier.pk != again:
        raise AlreadyStarted(earlier)
    if upload.documents:
        runs = [(upload.run_id(index), each) for index, each in enumerate(_good_documents(upload))]
        record_documents(upload.flow_id, runs, upload)
        return
    StartedFile.objects.create(
        flow_id=upload.flow_id,
        upload=upload,
        name=upload.name,
        bytes_digest=upload.report.get("bytes_digest", ""),
        rows_digest=upload.report["rows_digest"],
        started_at=timezone.now(),
        first_run=upload.first_run,
    )


def lock_starts(flow_id: int) -> None:
    """Until the transaction ends, so that of two copies that are started at once, one sees the other."""
    Flow.objects.select_for_update(no_key=True).get(id=flow_id)


def record_documents(
    flow_id: int, documents: Iterable[tuple[UUID, Attachment]], upload: Upload | None = None
) -> None:
    """Takes each document with its run."""
    shared = {"flow_id": flow_id, "upload": upload, "started_at": timezone.now()}
    StartedFile.objects.bulk_create(
        StartedFile(
            name=each.name, bytes_digest=each.sha256, rows_digest=each.sha256[:32], first_run=run, **shared
        )
        for run, each in documents
    )


def _good_documents(upload: Upload) -> list[Attachment]:
    held, field = held_by(upload), upload.documents["field"]
    blocks = upload.blocks.filter(inputs__isnull=False).order_by("id").values_list("inputs", flat=True)
    return [held[load(text)[field]["attachment"]] for inputs in blocks for text in inputs]
