"""Notices that a file has already been started for its flow."""

import hashlib
from io import BufferedIOBase
from typing import IO, cast

from django.db.models import Q
from django.utils import timezone

from engine.core.errors import Conflict
from engine.core.values import JsonObject, digest
from engine.models import Flow, StartedFile, Upload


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
    """The newest start, for the same flow, of a file with this checked file's bytes or rows."""
    same = Q(rows_digest=upload.report.get("rows_digest", ""))
    if same_bytes := upload.report.get("bytes_digest"):
        same |= Q(bytes_digest=same_bytes)
    return StartedFile.objects.filter(same, flow=upload.flow_id).order_by("id").last()


def record_start(upload: Upload, *, again: int | None) -> None:
    """In the transaction that confirms the file. `AlreadyStarted` unless `again` names `earlier_start`."""
    Flow.objects.select_for_update(no_key=True).get(id=upload.flow_id)  # Two copies may be confirmed at once.
    if (earlier := earlier_start(upload)) and earlier.pk != again:
        raise AlreadyStarted(earlier)
    StartedFile.objects.create(
        flow_id=upload.flow_id,
        upload=upload,
        name=upload.name,
        bytes_digest=upload.report.get("bytes_digest", ""),
        rows_digest=upload.report["rows_digest"],
        started_at=timezone.now(),
    )
