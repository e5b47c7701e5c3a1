"""Sends a conversation's attachments to a model. Their bytes are encoded only while a request is written."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Generator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from uuid import uuid4

from engine.core.attachments import OpenAttachment
from engine.core.definition.context import ExecutionContext
from engine.core.definition.conversation import attachments_in, is_attachment_part, messages_of
from engine.core.values import JsonObject, dump
from engine.net.client import parse_url
from engine.net.upload import Upload, chunks_of
from engine.tools._attachments import TotalLimit, open_all, refused_input
from engine.tools._content_parts import PDF, TEXT, check_sendable, part_for
from engine.tools._endpoint import endpoint_of


@dataclass(frozen=True, slots=True)
class ChatFiles:
    """The open attachments of a conversation, and the text of those that are text, by id."""

    files: dict[str, OpenAttachment]
    texts: dict[str, str]
    _marker: str = field(default_factory=lambda: uuid4().hex)
    """With a file's id, it stands in the request's JSON for the file's base64. No user can guess it."""

    @property
    def has_pdf(self) -> bool:
        return any(each.type == PDF for each in self.files.values())

    def request_body(self, body: JsonObject, pdf_part: str) -> Upload:
        messages = [self._message(each, pdf_part, "tools" in body) for each in body["messages"]]
        pieces = re.split(f"{self._marker}(.{{36}})", dump(body | {"messages": messages}))
        texts, files = [each.encode() for each in pieces[::2]], [self.files[id] for id in pieces[1::2]]

        def chunks() -> Generator[bytes, None, None]:
            for text, file in zip(texts, files, strict=False):
                yield text
                yield from map(base64.b64encode, chunks_of(file.path))
            yield texts[-1]

        return Upload(sum(map(len, texts)) + sum((each.size + 2) // 3 * 4 for each in files), chunks)

    def _message(self, message: JsonObject, pdf_part: str, offers_tools: bool) -> JsonObject:
        if not attachments_in([message]):
            return message
        parts = []
        for part in message["content"]:
            if is_attachment_part(part):
                parts += self._parts(self.files[part["attachment"]["attachment"]], pdf_part, offers_tools)
            else:
                parts.append(part)
        # Some servers for text alone take no list of parts.
        if all(isinstance(each, dict) and each.keys() == {"type", "text"} for each in parts):
            return message | {"content": "\n\n".join(str(each["text"]) for each in parts)}
        return message | {"content": parts}

    def _parts(self, file: OpenAttachment, pdf_part: str, offers_tools: bool) -> list[JsonObject]:
        """A model that has tools is told the whole reference, so that it can pass the file to one."""
        reference = {"attachment": file.id, "name": file.name, "type": file.type, "size": file.size}
        label = f"Attachment: {dump(reference if offers_tools else file.name)}"
        if file.type == TEXT:
            return [{"type": "text", "text": f"{label}\n{self.texts[file.id]}\n(End of the attachment.)"}]
        return [{"type": "text", "text": label}, part_for(file, self._marker + file.id, pdf_part)]


@asynccontextmanager
async def chat_files(input_data: JsonObject, context: ExecutionContext) -> AsyncIterator[ChatFiles | None]:
    """Opens and checks the attachments of an `llm` input, if it has any."""
    if not (references := attachments_in(messages_of(input_data))):
        yield None
        return
    host = parse_url(endpoint_of(context.config)[0]).host
    limit = TotalLimit.of("TOOLSNODE_LLM_ATTACHMENT_BYTES")
    async with open_all(context, references, "attachments", limit) as files:
        for each in files:
            check_sendable(each, host)
        yield ChatFiles({each.id: each for each in files}, await asyncio.to_thread(_texts, files))


def _texts(files: Sequence[OpenAttachment]) -> dict[str, str]:
    texts = {}
    for each in files:
        if each.type == TEXT:
            try:
                texts[each.id] = each.path.read_bytes().decode("utf-8-sig")
            except UnicodeDecodeError:
                raise refused_input("attachments", f"The text of '{each.name}' is not UTF-8.") from None
    return texts
