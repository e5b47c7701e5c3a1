"""The attachments of a graph that runs in memory, or of a context that a test has built."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from uuid import uuid4

from engine.core import attachments
from engine.core.attachments import Content, OpenAttachment
from engine.core.values import JsonObject


class MemoryAttachments:
    def __init__(self) -> None:
        self._files: dict[str, tuple[str, str, bytes]] = {}

    @asynccontextmanager
    async def open(self, reference: JsonObject, run_id: str) -> AsyncIterator[OpenAttachment]:
        if (id := attachments.id_of(reference)) not in self._files:
            raise attachments.not_held(reference)
        name, type, data = self._files[id]
        with NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            yield OpenAttachment(id=id, name=name, type=type, size=len(data), path=Path(file.name))

    async def save(self, data: Content, name: str, run_id: str) -> JsonObject:
        id, name, content = str(uuid4()), attachments.clean_name(name), attachments.as_file(data).read()
        attachments.check_attachment_size(len(content), name)
        type = attachments.type_of(content[: attachments.HEAD_BYTES])
        self._files[id] = name, type, content
        return {"attachment": id, "name": name, "type": type, "size": len(content)}
