"""What `context.read`, `context.open` and `context.attach` do in a stored run."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from uuid import UUID

from engine.attachments.storage import local_file, store
from engine.core.attachments import Content, OpenAttachment, id_of, not_held
from engine.core.values import JsonObject
from engine.models import Attachment, RunAttachment
from engine.runtime.threads import in_thread


class StoredAttachments:
    @asynccontextmanager
    async def open(self, reference: JsonObject, run_id: str) -> AsyncIterator[OpenAttachment]:
        found = await in_thread(_held, reference, run_id)
        with ExitStack() as stack:
            path = await in_thread(stack.enter_context, local_file(found))
            yield OpenAttachment(
                id=str(found.id), name=found.name, type=found.type, size=found.size, path=path
            )

    async def save(self, data: Content, name: str, run_id: str) -> JsonObject:
        return await in_thread(_save, data, name, run_id)


def _held(reference: JsonObject, run_id: str) -> Attachment:
    found = Attachment.objects.filter(id=id_of(reference), run_links__run=UUID(run_id)).first()
    if found is None:
        raise not_held(reference)
    return found


def _save(data: Content, name: str, run_id: str) -> JsonObject:
    attachment = store(data, name)
    RunAttachment.objects.create(run_id=UUID(run_id), attachment=attachment)
    return attachment.reference


STORED_ATTACHMENTS = StoredAttachments()
