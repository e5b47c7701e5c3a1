"""Reads an attachment as a document, in a step or outside one.

`stored` needs Django's settings, which a graph in memory does not have, so it is imported where it is used.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from engine.core.attachments import OpenAttachment, id_of
from engine.core.definition.context import ExecutionContext
from engine.core.errors import Deferred
from engine.core.memory_attachments import MemoryAttachments
from engine.core.values import JsonObject
from engine.documents.files import DocumentFile
from engine.documents.limits import limit
from engine.documents.lines import Document
from engine.documents.pool import Caller
from engine.runtime.per_loop import PerLoop
from engine.runtime.threads import in_thread

if TYPE_CHECKING:
    from engine.models import Attachment

_WAITING_SHARE = 0.1
"""How much of its timeout a step may spend behind the flow's other documents, before it is put off."""

_queues: PerLoop[WeakValueDictionary[tuple[str, str], asyncio.Semaphore]] = PerLoop(WeakValueDictionary)


def document_of(attachment: "Attachment") -> Document:
    """The attachment's text, which is read only once. It blocks, and raises `DocumentError`."""
    from engine.documents import stored

    with stored.StoredDocument(attachment, Caller()) as document:
        return document.read()


async def read_in_step(context: ExecutionContext, reference: JsonObject) -> Document:
    """The text of an attachment that the run holds. Cancelling stops the process that reads it.

    It may raise `Deferred`, so call it before anything that must not be repeated.
    """
    id, in_memory = id_of(reference), isinstance(context.attachments, MemoryAttachments)
    if not in_memory and (document := await in_thread(_read_before, id)):
        async with context.open(reference):  # This checks that the run holds it.
            return document
    caller = Caller(share=context.flow)
    async with _turn(context, id), context.open(reference) as opened:
        try:
            if in_memory:
                return await in_thread(DocumentFile(opened.path, opened.name, caller).read)
            return await in_thread(_read_and_keep, opened, caller)
        except asyncio.CancelledError as error:
            error.add_note(
                f"It was still reading '{opened.name}'. OCR takes seconds a page, so for a long scan raise"
                " the node's `timeout`."
            )
            if not in_memory:
                error.add_note("A retry goes on after the last page that was read.")
            raise
        finally:
            caller.cancelled.set()


@asynccontextmanager
async def _turn(context: ExecutionContext, id: str) -> AsyncIterator[None]:
    """Admits one step for each attachment, and as many of a flow as there are processes.

    The others wait without a thread. They are put off before long, which restarts their timeout and lets
    another worker take them. Otherwise the last of a thousand documents would time out unread.
    """
    queues, processes = _queues.get(), max(1, limit("TOOLSNODE_DOCUMENT_PROCESSES"))
    patience = context.deadline and (context.deadline - time.monotonic()) * _WAITING_SHARE
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(patience):
                for key, places in ((("attachment", id), 1), (("flow", context.flow), processes)):
                    await stack.enter_async_context(queues.setdefault(key, asyncio.Semaphore(places)))
        except TimeoutError:
            raise Deferred(1) from None
        yield


def _read_before(id: str) -> Document | None:
    from engine.documents import stored

    return stored.read_before(id)


def _read_and_keep(opened: OpenAttachment, caller: Caller) -> Document:
    from engine.documents import stored

    return stored.read_opened(opened, caller)
