"""A batch of documents, a run for each. It is stored as a file that lists them, with a row for each."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor, user_of
from engine.attachments import admit_references
from engine.core.attachments import clean_name
from engine.core.definition.schemas import Schema
from engine.core.errors import InvalidInput, TooLarge
from engine.core.values import JsonObject, dump, encode, load
from engine.flows import versions
from engine.models import Attachment, Flow, Upload
from engine.tabular import Row
from engine.tabular.problems import problem, refusal
from engine.uploads.holding import held_by, hold
from engine.uploads.receiving import current_pins, store_pieces
from engine.uploads.repeats import document_starts

REPEATS = ("same_document", "started_document")
"""The codes of the problems that a batch's sender can choose to overrule."""
_ANY_DOCUMENT = {"attachment": str(UUID(int=0)), "name": "file", "type": "application/pdf", "size": 1}


@dataclass(frozen=True)
class FailedFile:
    """A file that was meant for a batch, and could not be stored."""

    name: str
    reason: str


def attachment_fields(schema: JsonObject) -> list[str]:
    """The input's fields that take one attachment, the required ones first."""
    fields = schema.get("properties", {}).items()
    found = [key for key, each in fields if isinstance(each, dict) and each.get("format") == "attachment"]
    return sorted(found, key=lambda key: key not in schema.get("required", ()))


def flows_of_documents() -> list[Flow]:
    """The published flows that have such a field."""
    flows = Flow.objects.filter(current__isnull=False).select_related("current")
    return [
        flow
        for flow in flows
        if flow.current and attachment_fields(flow.current.definition.get("input_schema") or {})
    ]


def check_batch(flow: str, field: str, shared: JsonObject, count: int) -> None:
    """Refuses what no choice of documents would mend, so a caller can ask before it stores any."""
    if count > (most := settings.TOOLSNODE_MAX_FILE_ROWS):
        raise TooLarge(problem("too_many_documents", most=f"{most:,}"))
    encode(shared, "input")
    try:
        if schema := versions.current_plan(flow).input_schema:
            schema.coerce(shared | {field: _ANY_DOCUMENT}, "input")
    except InvalidInput as error:
        if faults := [fault for fault in error.faults if fault.path[1:2] != (field,)]:
            raise InvalidInput(*faults) from None


def receive_documents(
    flow: str,
    field: str,
    files: Sequence[Attachment | FailedFile],
    shared: JsonObject,
    *,
    user: Actor,
    name: str = "",
    repeats: bool = False,
    id: UUID | None = None,
) -> Upload:
    """Stores the batch, unchecked. An `id` that is taken gives its batch, and stores nothing.

    The caller has checked that the user may read the `files`. `shared` is the rest of every run's input.
    """
    access.require(user, access.OPERATE_RUNS)
    check_batch(flow, field, shared, len(files))
    stored = [each for each in files if isinstance(each, Attachment)]
    shared, others = admit_references(user, shared, "input")
    listed = [{"attachment": str(each.id)} if isinstance(each, Attachment) else vars(each) for each in files]
    name = clean_name(name or _name_for(files))
    values = {"name": name, "user": user_of(user), "documents": {"field": field, "repeats": repeats}}
    values |= current_pins(flow)
    with transaction.atomic():
        upload, is_new = Upload.objects.get_or_create(id=id or uuid4(), defaults=values)
        if is_new:
            hold(upload, stored + others)
            store_pieces(upload, io.BytesIO(dump({"shared": shared, "files": listed}).encode()))
    return upload


def _name_for(files: Sequence[Attachment | FailedFile]) -> str:
    first, more = files[0].name, len(files) - 1
    return _("%(name)s and %(count)s more") % {"name": first, "count": f"{more:,}"} if more else first


def document_rows(upload: Upload, file: IO[bytes], schema: JsonObject) -> Iterator[Row]:
    """A row for each file of the batch. Its one cell is the file's name."""
    file.seek(0)
    batch, field, validator = load(file.read().decode()), upload.documents["field"], Schema(schema)
    held, earlier, names = held_by(upload), document_starts(upload), dict[str, str]()
    for line, listed in enumerate(batch["files"], 1):
        document = held.get(listed.get("attachment"))
        cells = {field: document.name if document else clean_name(listed["name"])}
        try:
            if not document:
                raise refusal("not_uploaded", reason=listed["reason"])
            if not document.size:
                raise refusal("empty")
            if not upload.documents["repeats"]:
                if start := earlier.get(document.sha256):
                    time = f"{timezone.localtime(start.started_at):%Y-%m-%d %H:%M %Z}"
                    raise refusal("started_document", name=start.name, time=time)
                if document.sha256 in names:
                    raise refusal("same_document", name=names[document.sha256])
            values = validator.coerce({field: None} | batch["shared"] | {field: document.reference})
            encode(values)
        except InvalidInput as error:
            yield Row(line, {}, cells=cells).refused(*error.faults)
        else:
            names[document.sha256] = document.name
            yield Row(line, values, cells=cells)
