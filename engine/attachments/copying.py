"""Copies attachments from one storage to another, for a move or a backup.

Derived files, such as thumbnails, are left out: they are made again when they are needed.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import uuid4

from django.db.models import QuerySet

from engine.attachments.backends import Backend, configured_backend
from engine.attachments.storage import LONGEST_WRITE, verified_copy
from engine.attachments.storage_errors import MissingBytes, StorageUnavailable, storage_failures
from engine.attachments.storage_identity import checked_backend, mark_storage, storage_token
from engine.core.errors import ToolsNodeError
from engine.models import Attachment, StorageState, UnusedFolder
from engine.runtime import clock

_PAGE = 500
_MOST_NAMED = 5


@dataclass
class Copied:
    copied: int = 0
    present: int = 0
    missing: list[Attachment] = field(default_factory=list)

    def counts(self) -> dict[str, int]:
        return {"copied": self.copied, "present": self.present, "missing": len(self.missing)}

    def refuse_missing(self) -> None:
        if self.missing:
            named = ", ".join(f"'{each.name}' ({each.key})" for each in self.missing[:_MOST_NAMED])
            raise ToolsNodeError(
                f"Attachments that are missing or damaged in the storage to copy from: {len(self.missing)}, "
                f"such as {named}. If they are lost, go on without them with --allow-missing."
            )


def copy_files(rows: Iterable[Attachment], source: Backend, target: Backend, *, reread: bool) -> Copied:
    """Checks each file's digest in both storages. It can be interrupted and repeated.

    A file that the target already has is skipped: by its digest with `reread`, and otherwise by its size.
    """
    result = Copied()
    with storage_failures():
        for row in rows:
            if _has(target, row, reread=reread):
                result.present += 1
                continue
            try:
                with verified_copy(row, source.stream(row.key)) as copy:
                    target.save(row.key, copy)
            except (FileNotFoundError, MissingBytes):
                result.missing.append(row)
                continue
            if not _has(target, row, reread=True):
                target.delete_folder(row.folder)
                raise StorageUnavailable(f"the copy of '{row.name}' differs from the original.")
            result.copied += 1
    return result


def back_up(target: Backend) -> Copied:
    """Adds this installation's files to another storage, which a restored database can then use."""
    if (token := storage_token()) is None:
        return Copied()
    result = _copy_stored(Attachment.objects.all(), checked_backend(), target, reread=False)
    mark_storage(target, token)
    return result


def move_from(source: Backend, *, allow_missing: bool) -> Copied:
    """Fills the configured storage, and then makes it the only one that this database accepts."""
    if (old := storage_token()) is None:
        return Copied()
    target, began = configured_backend(), clock.now_datetime()
    result = _copy_stored(Attachment.objects.all(), source, target, reread=True)
    if not allow_missing:
        result.refuse_missing()
    mark_storage(target, old)  # For the backups of the database that were taken before now.
    mark_storage(target, token := uuid4())
    # After these two, a process that still has the old storage can neither begin a write nor finish one.
    StorageState.objects.update(token=token)
    UnusedFolder.objects.update(writing=False)
    recent = Attachment.objects.filter(created_at__gte=began - LONGEST_WRITE - timedelta(hours=1))
    late = _copy_stored(recent, source, target, reread=False)
    if not allow_missing:
        late.refuse_missing()
    result.copied += late.copied
    return result


def _copy_stored(rows: QuerySet[Attachment], source: Backend, target: Backend, *, reread: bool) -> Copied:
    result = copy_files(_in_pages(rows), source, target, reread=reread)
    # One that was removed during the copy is not missing.
    result.missing = [row for row in result.missing if Attachment.objects.filter(id=row.id).exists()]
    return result


def _in_pages(rows: QuerySet[Attachment]) -> Iterator[Attachment]:
    page = list(rows.order_by("id")[:_PAGE])
    while page:
        yield from page
        page = list(rows.order_by("id").filter(id__gt=page[-1].id)[:_PAGE])


def _has(backend: Backend, row: Attachment, *, reread: bool) -> bool:
    try:
        if not reread:
            return backend.size(row.key) == row.size
        digest = hashlib.sha256()
        for chunk in backend.stream(row.key):
            digest.update(chunk)
    except FileNotFoundError:
        return False
    return digest.hexdigest() == row.sha256
