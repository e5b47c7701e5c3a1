"""Taking a file in, and choosing how it is read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import PurePath
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor, user_of
from engine.core.attachments import HEAD_BYTES, type_of
from engine.core.definition.compiler import too_deep
from engine.core.errors import Conflict, Fault, InvalidInput, NotFound
from engine.flows import versions
from engine.models import Upload
from engine.models.uploads import Stage
from engine.runtime import clock, live
from engine.tabular import Options
from engine.tabular.problems import refusal
from engine.tabular.rows import check_size

PIECE_BYTES = 256 * 1024


def topic(upload_id: UUID) -> str:
    return f"upload:{upload_id}"


def readable_upload(user: Actor, upload_id: UUID) -> Upload:
    access.require(user, access.READ_RUNS)
    try:
        return Upload.objects.select_related("flow", "user").get(id=upload_id)
    except Upload.DoesNotExist:
        raise NotFound(f"There is no file {upload_id}.") from None


def started_upload(user: Actor, text: str) -> Upload:
    """The file whose id is in an address or a form, if its rows have been started."""
    with suppress(ValueError):
        if (upload := readable_upload(user, UUID(text))).is_confirmed:
            return upload
    raise NotFound(_("No such file has been started."))


def open_upload(flow: str, name: str, options: Options, *, user: Actor) -> Upload:
    """The record of a file that the caller holds, and will check itself."""
    access.require(user, access.OPERATE_RUNS)
    name = "".join(each if each.isprintable() else "\ufffd" for each in PurePath(name).name)
    return Upload.objects.create(
        name=name[-255:], user=user_of(user), options=asdict(options), **current_pins(flow)
    )


def receive(flow: str, file: IO[bytes], name: str, *, user: Actor) -> Upload:
    """Stores a file, and leaves it due for checking."""
    check_size(file)
    file.seek(0)
    if type_of(file.read(HEAD_BYTES)).startswith(("application/pdf", "image/")):
        raise refusal("document")
    upload = open_upload(flow, name, Options(), user=user)
    # Not in one transaction, which would hold SQLite's only writer. Until it is due, nobody reads it.
    store_pieces(upload, file)
    leave_for_checking(upload.id)
    return upload


def store_pieces(upload: Upload, file: IO[bytes]) -> None:
    file.seek(0)
    while piece := file.read(PIECE_BYTES):
        upload.pieces.create(data=piece)


def leave_for_checking(upload_id: UUID) -> None:
    """Any runner may check the stored file from now on. Calling it again changes nothing."""
    Upload.objects.filter(id=upload_id, stage=Stage.CHECKING, due_at=None).update(due_at=clock.now())


def read_again(upload: Upload, options: Options, *, user: Actor) -> None:
    """Leaves a stored file due for another check, against the flow as it is now.

    A change that the caller has made to `upload.documents` is stored too.
    """
    access.require(user, access.OPERATE_RUNS)
    with transaction.atomic():
        if not Upload.objects.filter(id=upload.id, stage=Stage.CHECKED).update(
            stage=Stage.CHECKING,
            options=asdict(options),
            documents=upload.documents,
            revision=F("revision") + 1,
            due_at=clock.now(),
            good_rows=0,
            bad_rows=0,
            **current_pins(upload.flow.name),
        ):
            raise Conflict(_("The file is being checked, or its runs have been started."))
        live.announce(topic(upload.id))


def current_pins(flow: str) -> dict[str, Any]:
    flow_id, version_id = versions.current_ids(flow)
    pins = versions.pins_for(version_id)
    if message := too_deep(versions.plan_of(version_id, pins)):
        raise InvalidInput(Fault((), message))
    return {"flow_id": flow_id, "version_id": version_id, "pins": pins}


@contextmanager
def stored_file(upload: Upload) -> Iterator[IO[bytes]]:
    with TemporaryFile() as file:
        for piece in upload.pieces.order_by("id").values_list("id", flat=True):
            file.writelines(upload.pieces.filter(id=piece).values_list("data", flat=True))
        yield file
