"""The references to attachments in a value, as files to show to a person.

Anyone can write a reference, so its name, type and size only choose what to draw. The routes that serve
the file check who is asking, and the browser marks a file that they refuse (`static/js/attachments.js`).
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from engine.core.attachments import clean_name, is_reference

_MOST_SEARCHED = 500


@dataclass(frozen=True)
class File:
    id: str
    name: str
    type: str
    size: int | None

    @classmethod
    def of(cls, reference: dict[str, Any]) -> File:
        name, kind, size = (reference.get(key) for key in ("name", "type", "size"))
        return cls(
            reference["attachment"],
            clean_name(name if isinstance(name, str) else ""),
            kind if isinstance(kind, str) else "",
            size if type(size) is int and 0 <= size < 2**63 else None,
        )

    @property
    def kind(self) -> str:
        """`pdf`, `image`, `audio`, `video` or `other`."""
        if self.type == "application/pdf":
            return "pdf"
        family = self.type.partition("/")[0]
        return family if family in ("image", "audio", "video") else "other"

    @property
    def has_pages(self) -> bool:
        return self.kind in ("pdf", "image")


def documents_in(*values: Any) -> Iterator[File]:
    """The PDFs and images near the top of each value in turn. The search is bounded."""
    for value in values:
        pending, room = deque([value]), _MOST_SEARCHED
        while pending:
            item = pending.popleft()
            if is_reference(item):
                if (file := File.of(item)).has_pages:
                    yield file
            elif isinstance(item, dict | list):
                children = list(islice(item.values() if isinstance(item, dict) else item, room))
                room -= len(children)
                pending += children


def with_file_names(value: Any) -> Any:
    """The value with each reference replaced by its file's name."""
    if is_reference(value):
        return File.of(value).name
    if isinstance(value, dict):
        return {key: with_file_names(item) for key, item in value.items()}
    return [with_file_names(item) for item in value] if isinstance(value, list) else value
