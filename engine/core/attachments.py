"""References to attachments, and what a store of attachments does for a tool."""

import codecs
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import filetype

from engine.core.errors import Fault, Rule, TooLarge, ToolError
from engine.core.limits import LIMITS
from engine.core.values import JsonObject, encode, load
from engine.core.values import Path as ValuePath

Content = bytes | IO[bytes]
SCHEMA: JsonObject = {"type": "object", "format": "attachment"}
HEAD_BYTES = 8192
"""How much of a file's start `type_of` needs."""
LONGEST_NAME = 255

_KEYS = {"attachment", "name", "type", "size"}
ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


@dataclass(frozen=True, kw_only=True)
class OpenAttachment:
    """The facts are the stored ones, whatever the reference said. The file must not be changed."""

    id: str
    name: str
    type: str
    size: int
    path: Path


class AttachmentStore(Protocol):
    def open(self, reference: JsonObject, run_id: str) -> AbstractAsyncContextManager[OpenAttachment]:
        """Raises `ToolError` unless the run holds the attachment."""

    async def save(self, data: Content, name: str, run_id: str) -> JsonObject:
        """Stores the bytes as an attachment that the run holds, and returns its reference."""


def is_reference(value: Any) -> bool:
    """Whether the value has an id, and no keys but a reference's. Anyone can write one."""
    return (
        isinstance(value, dict)
        and isinstance(id := value.get("attachment"), str)
        and bool(ID.fullmatch(id))
        and value.keys() <= _KEYS
    )


def references_in(value: Any, *path: str | int) -> Iterator[tuple[ValuePath, JsonObject]]:
    """Each reference in a JSON value, with its place, in the order in which they are written."""
    todo: list[tuple[ValuePath, Any]] = [(path, value)] if isinstance(value, dict | list) else []
    while todo:
        place, each = todo.pop()
        if is_reference(each):
            yield place, each
        children = each.items() if isinstance(each, dict) else enumerate(each)
        todo += reversed([((*place, key), one) for key, one in children if isinstance(one, dict | list)])


def ids_in(value: Any) -> set[str]:
    return {reference["attachment"] for _, reference in references_in(value)}


def with_references(value: Any, true: Mapping[str, JsonObject], *path: str | int) -> Any:
    """A copy of the value in which each reference whose id is in `true` is replaced by the one there."""
    copy = load(encode(value, *path))
    for _, reference in list(references_in(copy)):
        if replacement := true.get(reference["attachment"]):
            reference.clear()
            reference.update(replacement)
    return copy


def may_hold_references(text: str) -> bool:
    """A quick test of JSON text that `dump` wrote, which spares most values a walk."""
    return '"attachment":"' in text


def id_of(reference: Any) -> str:
    """The id in a reference that a tool was given."""
    if not is_reference(reference):
        raise ToolError('That is not an attachment: a reference has an "attachment" id.', retryable=False)
    return str(reference["attachment"])


def not_held(reference: JsonObject) -> ToolError:
    return ToolError(f"This run holds no attachment {reference['attachment']}.", retryable=False)


def as_file(data: Content) -> IO[bytes]:
    return io.BytesIO(data) if isinstance(data, bytes | bytearray | memoryview) else data


def clean_name(name: str) -> str:
    """A file name without folders or control characters. If it is too long, its end is kept."""
    last = re.split(r"[/\\]", _UNPRINTABLE.sub("", name))[-1].strip()[-LONGEST_NAME:]
    return last if last.strip(".") else "file"


def type_of(head: bytes) -> str:
    """The media type of a file that begins so. All text is `text/plain`, HTML and SVG too."""
    if head.lstrip().startswith(b"%PDF-"):
        return "application/pdf"
    if not _BINARY.search(head):
        try:
            codecs.getincrementaldecoder("utf-8")().decode(head)
        except UnicodeDecodeError:
            pass
        else:
            return "text/plain"
    return filetype.guess_mime(head) or "application/octet-stream"


def check_attachment_size(size: int, name: str) -> None:
    if size > LIMITS.max_attachment_bytes:
        message = f"The file '{name}' has more bytes than {LIMITS.describe('max_attachment_bytes')}."
        raise TooLarge(Fault((), message, rule=Rule("max_attachment_bytes", LIMITS.max_attachment_bytes)))
