"""Turning checked rows into runs, each exactly once."""

from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor, user_of
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.models import Upload
from engine.models.uploads import Stage
from engine.runtime import clock, live
from engine.transitions.starting import insert_queued, ordered_ids
from engine.uploads.holding import attachments_for
from engine.uploads.preview import refusal_of
from engine.uploads.receiving import current_pins, topic
from engine.uploads.repeats import record_start


class FlowChanged(Conflict):
    """The rows were checked against a version that is no longer the current one."""


def confirm(
    upload_id: UUID, revision: int, *, skip_bad_rows: bool = False, again: int | None = None, user: Actor
) -> None:
    """Commits to starting every good row of the preview that the user saw. Doing so again changes nothing.

    From here on, any runner starts the rows that the caller does not. A file that the flow has already
    run needs `again`: the id of the `earlier_start` that the user was told of.
    """
    access.require(user, access.OPERATE_RUNS)
    with transaction.atomic():
        upload = Upload.objects.select_for_update().get(id=upload_id)
        if upload.is_confirmed:
            return
        if upload.stage != Stage.CHECKED or upload.revision != revision:
            raise Conflict(_("The file has been read again since that preview. Look at it once more."))
        if refusal := refusal_of(upload):
            raise InvalidInput(Fault((), refusal))
        if not upload.good_rows:
            raise InvalidInput(Fault((), _("No row of the file can be used.")))
        if upload.bad_rows and not skip_bad_rows:
            raise InvalidInput(Fault((), _("The file has bad rows. Fix them, or choose to skip them.")))
        if any(getattr(upload, key) != value for key, value in current_pins(upload.flow.name).items()):
            raise FlowChanged(_("The flow has changed since the file was checked. Nothing was started."))
        upload.due_at = clock.now()
        upload.stage, upload.user, upload.first_run = (
            Stage.STARTING,
            user_of(user),
            ordered_ids(upload.due_at, 1)[0],
        )
        record_start(upload, again=again)
        upload.save()
        live.announce(topic(upload.id))


def start_block(upload_id: UUID) -> Upload:
    """Starts the next block's runs and records that, in one transaction. Anyone may call it, any time."""
    with transaction.atomic():
        upload = Upload.objects.select_for_update().get(id=upload_id)
        if upload.stage != Stage.STARTING:
            return upload
        block = upload.blocks.filter(inputs__isnull=False).defer("rows").earliest("id")
        ids = [upload.run_id(upload.started_rows + index) for index in range(len(block.inputs))]
        fields = {key: getattr(upload, key) for key in ("flow_id", "version_id", "pins")}
        given = attachments_for(upload, block.inputs)
        insert_queued(fields | {"started_by_id": upload.user_id}, block.inputs, ids=ids, given=given)
        upload.blocks.filter(id=block.id).update(inputs=None)
        upload.started_rows += len(ids)
        # Other runners leave the file alone for a while. That only saves work: the row's lock makes it safe.
        upload.due_at = clock.now() + min(settings.TOOLSNODE_LEASE_SECONDS, 3)
        if upload.started_rows == upload.good_rows:
            upload.stage, upload.due_at = Stage.STARTED, None
            upload.pieces.all().delete()
            upload.attachments.all().delete()
        upload.save(update_fields=["stage", "started_rows", "due_at"])
        live.announce(topic(upload.id))
    return upload
