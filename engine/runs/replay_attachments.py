"""The attachments of a replayed call, which belongs to no stored run."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager

from engine.attachments import local_file
from engine.attachments.run_store import STORED_ATTACHMENTS
from engine.core.attachments import Content, OpenAttachment, id_of
from engine.core.memory_attachments import MemoryAttachments
from engine.core.values import JsonObject
from engine.models import Attachment
from engine.runtime.threads import in_thread


class ReplayAttachments:
    """Opens what the original run holds, or its task, which outlives it. It stores nothing new."""

    def __init__(self, original_run_id: str, of_task: Mapping[str, Attachment]) -> None:
        self._original_run_id, self._of_task = original_run_id, of_task
        self._memory, self._made = MemoryAttachments(), set[str]()

    def open(self, reference: JsonObject, run_id: str) -> AbstractAsyncContextManager[OpenAttachment]:
        if (id := id_of(reference)) in self._of_task:
            return _opened(self._of_task[id])
        store = self._memory if id in self._made else STORED_ATTACHMENTS
        return store.open(reference, self._original_run_id)

    async def save(self, data: Content, name: str, run_id: str) -> JsonObject:
        reference = await self._memory.save(data, name, run_id)
        self._made.add(id_of(reference))
        return reference


@asynccontextmanager
async def _opened(stored: Attachment) -> AsyncIterator[OpenAttachment]:
    with ExitStack() as stack:
        path = await in_thread(stack.enter_context, local_file(stored))
        yield OpenAttachment(
            id=str(stored.id), name=stored.name, type=stored.type, size=stored.size, path=path
        )
