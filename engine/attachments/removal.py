"""Removes the attachments to which no row has a foreign key.

The row goes first, and the bytes after it. Nothing is ever deleted for being in the storage without a row,
so a database that is empty, or another installation's, deletes none of the files that it finds there.
"""

import logging
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db import models, transaction
from django.db.models import Exists, OuterRef, QuerySet

from engine.attachments.storage_errors import StorageUnavailable, storage_failures
from engine.attachments.storage_identity import checked_backend, storage_token, take_removal_lease
from engine.models import Attachment, Run, StorageState, UnusedFolder
from engine.runtime import clock

CHECK_SECONDS = 300
_PAGE = 500
_PAGES_A_CHECK = 20
_FIRST = UUID(int=0)
_LONGEST_GRACE_SECONDS = 100 * 365 * 24 * 3600
_log = logging.getLogger("toolsnode.attachments")


def remove_now(ids: Iterable[UUID]) -> int:
    """Removes those of the attachments that nothing refers to, however fresh, and counts them.

    In a transaction, the bytes go after the commit. If the storage is not available then, that raises
    `StorageUnavailable`, and the periodic job deletes them later.
    """
    wanted, count = list(ids), 0
    pages = [wanted[start : start + _PAGE] for start in range(0, len(wanted), _PAGE)]
    for removed in [_delete_rows(page) for page in pages]:
        count += len(removed)
        transaction.on_commit(partial(_delete_folders, removed))
    return count


def remove_unused() -> int:
    """Goes through all attachments, and counts those that it removed."""
    return sum(_remove(unused) for _, unused in _pages(_FIRST)) if finish_removals() else 0


def remove_some_unused() -> None:
    """A periodic job. It goes on where the last one stopped, so its cost does not grow with the table."""
    try:
        if finish_removals():
            pages = _pages(StorageState.objects.get().checked_until)
            for _, (last, unused) in zip(range(_PAGES_A_CHECK), pages, strict=False):
                _remove(unused)
                StorageState.objects.exclude(checked_until=last).update(checked_until=last)
    except StorageUnavailable as error:
        _log.error("%s", error)


def count_unused(without: QuerySet[Run]) -> int:
    """How many attachments `remove_unused` would remove if these runs were gone."""
    return sum(len(unused) for _, unused in _pages(_FIRST, without))


def foreign_keys() -> list[models.ForeignKey[models.Model, Attachment]]:
    """Every foreign key to `Attachment`, in any app."""
    relations = Attachment._meta.get_fields(include_hidden=True)
    return [relation.field for relation in relations if isinstance(relation, models.ManyToOneRel)]


def finish_removals() -> bool:
    """Whether this database may remove anything. If so, it first deletes what a crash or an outage left."""
    if storage_token() is None:
        return False
    if not take_removal_lease(checked_backend()):
        _log.warning("No attachments are removed: another database used this storage within the last day.")
        return False
    due = UnusedFolder.objects.filter(remove_at__lte=clock.now_datetime())
    due.filter(writing=True).update(writing=False)  # From now on, their writers cannot give them a row.
    while ids := list(due.filter(writing=False).values_list("id", flat=True)[:_PAGE]):
        _delete_folders(ids)
    return True


def _pages(after: UUID, without: QuerySet[Run] | None = None) -> Iterator[tuple[UUID, list[UUID]]]:
    """For each page of attachments: where to go on, and those in it that are unused and past their grace."""
    grace = min(settings.TOOLSNODE_ATTACHMENT_GRACE_SECONDS, _LONGEST_GRACE_SECONDS)
    unused = unreferred(without).filter(created_at__lte=clock.now_datetime() - timedelta(seconds=grace))
    while page := list(Attachment.objects.filter(id__gt=after).order_by("id").values_list("id")[:_PAGE]):
        found = list(unused.filter(id__gt=after, id__lte=page[-1][0]).values_list("id", flat=True))
        if len(page) < _PAGE:
            yield _FIRST, found
            return
        yield (after := page[-1][0]), found
    yield _FIRST, []


def unreferred(without: QuerySet[Run] | None = None) -> QuerySet[Attachment]:
    """The attachments that no row holds, or that none would hold if these runs were gone."""
    found = Attachment.objects.all()
    for key in foreign_keys():
        referrers = key.model._base_manager.filter(**{key.name: OuterRef("pk")})
        for field in key.model._meta.fields:
            goes_with_run = field.related_model is Run and field.remote_field.on_delete is models.CASCADE  # type: ignore[union-attr]
            if goes_with_run and without is not None:
                referrers = referrers.exclude(Exists(without.filter(pk=OuterRef(field.attname))))
        found = found.exclude(Exists(referrers))
    return found


def _remove(ids: list[UUID]) -> int:
    removed = _delete_rows(ids, skip_locked=True) if ids else []
    _delete_folders(removed)
    return len(removed)


def _delete_rows(ids: list[UUID], *, skip_locked: bool = False) -> list[UUID]:
    with transaction.atomic():
        rows = Attachment.objects.filter(id__in=ids).order_by("id").select_for_update(skip_locked=skip_locked)
        locked = list(rows.values_list("id", flat=True))
        # A second statement, which sees every link that was committed before the lock. A later one is
        # refused by its foreign key.
        unused = list(unreferred().filter(id__in=locked).values_list("id", flat=True))
        Attachment.objects.filter(id__in=unused).only("id").delete()
        now = clock.now_datetime()
        UnusedFolder.objects.bulk_create(UnusedFolder(id=each, remove_at=now) for each in unused)
    return unused


def _delete_folders(ids: list[UUID]) -> None:
    if ids:
        backend = checked_backend()
        with storage_failures():
            for each in ids:
                backend.delete_folder(Attachment(id=each).folder)
        UnusedFolder.objects.filter(id__in=ids).delete()
