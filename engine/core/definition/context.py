"""What a tool and the layers around it know of the step that they serve."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from engine.core import blocking
from engine.core.attachments import AttachmentStore, Content, OpenAttachment, id_of
from engine.core.definition.usage import Usage, ignore_usage
from engine.core.memory_attachments import MemoryAttachments
from engine.core.values import JsonObject


@dataclass
class ExecutionContext:
    """One attempt's view of its run. Every field has a default, so a test can build one bare."""

    request_id: str = field(default_factory=lambda: str(uuid4()))
    """The run's id."""
    user_id: Any = None
    """The id of the user who started the run, or None for the command line."""
    shared_data: JsonObject = field(default_factory=dict)
    """One object that all steps of a run share. The keys that a step changes are saved with its result."""
    node: str = ""
    """The step's name, such as `score`, `score[3]` or `check.score`."""
    config: JsonObject = field(default_factory=dict)
    attempt: int = 1
    idempotency_key: str = field(default_factory=lambda: uuid4().hex)
    """The same over retries and crashes; new on a rerun or a changed input."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why each absent dependency is absent: `skipped`, `failed` or `rejected`."""
    flow: str = ""
    """The name of the run's flow."""
    memo: JsonObject = field(default_factory=dict)
    """What this attempt saved when it raised `Deferred`."""
    repeat: bool = False
    """True on a retry or a rerun, which must not be answered from a cache."""
    cached: bool = False
    """Set by a layer that answers from a cache, so that the step's source says so."""
    deadline: float | None = None
    """When the attempt times out, on the clock of `time.monotonic`. Set as the tool is called."""
    feedback: list[JsonObject] = field(default_factory=list)
    """Each time that a person sent the step back, oldest first: the `output`, or None, and the `comment`."""
    attachments: AttachmentStore = field(default_factory=MemoryAttachments, repr=False, compare=False)
    """Where `read`, `open` and `attach` keep bytes: the site's storage in a run, and otherwise memory."""
    opened: set[str] = field(default_factory=set, repr=False, compare=False)
    """The ids of the attachments that the tool has asked for. The cache reads it."""
    on_usage: Callable[[Usage], None] = field(default=ignore_usage, repr=False, compare=False)
    """Gets what `report_usage` is told. In a run, it adds that to the run's usage."""

    def report_usage(self, model: str, *, prompt_tokens: int = 0, completion_tokens: int = 0) -> None:
        """Counts one request to a model, even if the attempt then fails. It neither blocks nor raises."""
        self.on_usage(Usage.of(model, prompt_tokens, completion_tokens))

    async def read(self, reference: JsonObject) -> bytes:
        """The bytes of an attachment that the run holds. For a large one, use `open`."""
        async with self.open(reference) as opened:
            return await asyncio.to_thread(opened.path.read_bytes)

    def open(self, reference: JsonObject) -> AbstractAsyncContextManager[OpenAttachment]:
        """An attachment that the run holds, as a local file to read during an `async with` block."""
        self.opened.add(id_of(reference))
        return self.attachments.open(reference, self.request_id)

    async def attach(self, data: Content, name: str) -> JsonObject:
        """Stores bytes, or the rest of a binary file, and returns the reference to put in the output."""
        return await self.attachments.save(data, name, self.request_id)

    def read_sync(self, reference: JsonObject) -> bytes:
        """`read`, for a tool that is not `async`."""
        return blocking.call(self.read, reference)

    def open_sync(self, reference: JsonObject) -> AbstractContextManager[OpenAttachment]:
        """`open`, for a tool that is not `async`."""
        return blocking.enter(self.open(reference))

    def attach_sync(self, data: Content, name: str) -> JsonObject:
        """`attach`, for a tool that is not `async`."""
        return blocking.call(self.attach, data, name)
