"""Which runs hold which attachments."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

from django.utils.translation import gettext as _

from engine.attachments.readers import in_pages
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject
from engine.models import Attachment, RunAttachment
from engine.runtime.batching import Batcher

Held = dict[str, JsonObject]
"""True references, by id."""


def lock_attachments(attachments: Collection[Attachment]) -> None:
    """Keeps them from being removed as unused, until the transaction that links them has ended."""
    by_id = {each.id: each for each in attachments}
    for page in in_pages(by_id):
        rows = Attachment.objects.filter(id__in=page).order_by("id").select_for_update(no_key=True)
        if gone := set(page) - set(rows.values_list("id", flat=True)):
            message = _("The file '%(name)s' went unused and was removed. Upload it again.")
            raise InvalidInput(Fault((), message % {"name": by_id[gone.pop()].name}))


def link_runs(links: Iterable[tuple[UUID | str, UUID | str]]) -> None:
    """Makes each run hold an attachment, which must be locked or else held by another row."""
    rows = [RunAttachment(run_id=run, attachment_id=attachment) for run, attachment in links]
    RunAttachment.objects.bulk_create(rows, batch_size=2000, ignore_conflicts=True)


def give_to_run(run_id: UUID | str, attachments: Collection[Attachment]) -> None:
    """Call it in a transaction. Without attachments, it makes no query."""
    lock_attachments(attachments)
    link_runs((run_id, each.id) for each in attachments)


def held_by_runs(wanted: Sequence[tuple[UUID | str, Collection[str]]]) -> list[Held]:
    """For each run, those of these attachments that it holds. Without any ids, it makes no query."""
    runs = {UUID(str(run)) for run, ids in wanted if ids}
    found: dict[str, Held] = defaultdict(dict)
    for page in in_pages({id for _run, ids in wanted for id in ids}):
        links = RunAttachment.objects.filter(run__in=runs, attachment__in=page)
        for link in links.select_related("attachment"):
            found[str(link.run_id)][str(link.attachment_id)] = link.attachment.reference
    return [{id: found[str(run)][id] for id in ids if id in found[str(run)]} for run, ids in wanted]


async def held_by_run(run_id: str, ids: Collection[str]) -> Held:
    """For a step under way. Steps that ask at the same time share a query."""
    return await _lookups.ask((run_id, ids)) if ids else {}


_lookups = Batcher(held_by_runs)
