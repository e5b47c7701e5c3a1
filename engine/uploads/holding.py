"""The attachments that an upload keeps for its runs, from when they are checked until the runs start."""

from collections.abc import Collection
from dataclasses import replace

from django.db import transaction

from engine.actors import SYSTEM
from engine.attachments import admit_references, lock_attachments
from engine.attachments.readers import in_pages
from engine.core.attachments import ids_in, may_hold_references
from engine.core.errors import InvalidInput
from engine.core.values import encode, load
from engine.models import Attachment, Upload, UploadAttachment
from engine.tabular import Row
from engine.transitions.start_attachments import StartAttachments


def hold(upload: Upload, attachments: Collection[Attachment]) -> None:
    holds = [UploadAttachment(upload=upload, attachment=each) for each in attachments]
    with transaction.atomic():
        lock_attachments(attachments)
        UploadAttachment.objects.bulk_create(holds, batch_size=2000, ignore_conflicts=True)


def held_by(upload: Upload) -> dict[str, Attachment]:
    holds = upload.attachments.select_related("attachment")
    return {str(each.attachment_id): each.attachment for each in holds}


def with_checked_references(upload: Upload, row: Row) -> Row:
    """The row with true references, or refused if the file's sender may not read one of its attachments."""
    try:
        values, attachments = admit_references(upload.user or SYSTEM, row.values)
        encode(values)  # A true reference may be longer than the one that was written.
        hold(upload, attachments)
    except InvalidInput as error:
        return row.refused(*error.faults)
    return replace(row, values=values)


def attachments_for(upload: Upload, inputs: list[str]) -> StartAttachments:
    """What the runs of these rows get: only attachments that were checked, whoever pressed Start."""
    given = StartAttachments(inputs)
    if ids := ids_in([load(text) for text in inputs if may_hold_references(text)]):
        holds = upload.attachments.select_related("attachment")
        given.give([each.attachment for page in in_pages(ids) for each in holds.filter(attachment__in=page)])
    return given
