"""What changed between two JSON values, field by field."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from engine.core.attachments import is_reference
from engine.core.definition.file_references import File, with_file_names
from engine.core.errors import Fault
from engine.core.values import Path
from engine.web.rendering.alignment import changed_items, passages
from engine.web.rendering.values import is_flat_object, raw_json, visible

_ABSENT = object()
_LONGEST = 2000
_LONGEST_SHOWN_TWICE = 80
_CONTEXT = 40
_MOST_PASSAGES = 60
_SPACES = str.maketrans({"\n": "↵\n", "\r": "␍", "\t": "⇥", " ": "␣"})


@dataclass(frozen=True)
class Passage:
    same: str = ""
    removed: str = ""
    added: str = ""


@dataclass(frozen=True)
class FieldChange:
    place: str
    before: str | None
    """JSON text or a file's name, or None where the field was absent."""
    after: str | None
    passages: tuple[Passage, ...] = ()
    """Of a long text, to be shown in place of those two: each change, with the words around it."""
    cut: bool = False
    """Whether the text has more changes than those."""


def changes(before: Any, after: Any, path: Path = ()) -> Iterator[FieldChange]:
    """Key order is no change. A change of type is one: 1, 1.0, "1" and true all differ.

    A list's item is named by its new index, or by its old one if it was removed.
    """
    if isinstance(before, list) and isinstance(after, list):
        for old, new in changed_items(before, after):
            was, now = _ABSENT if old is None else before[old], _ABSENT if new is None else after[new]
            yield from changes(was, now, (*path, (old if new is None else new) or 0))
    elif isinstance(before, dict) and isinstance(after, dict) and not _is_other_file(before, after):
        for key in before | after:
            yield from changes(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif type(before) is not type(after) or before != after:
        shown = tuple(islice(_passages(before, after), _MOST_PASSAGES + 1))
        place = visible(Fault(path, "").place, 200)
        texts = _text(before), _text(after)
        if is_reference(before) and is_reference(after) and texts[0] == texts[1]:
            texts = _name_and_id(before), _name_and_id(after)
        yield FieldChange(place, *texts, shown[:_MOST_PASSAGES], len(shown) > _MOST_PASSAGES)


def _is_other_file(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return (is_reference(before) or is_reference(after)) and before.get("attachment") != after.get(
        "attachment"
    )


def _name_and_id(reference: dict[str, Any]) -> str:
    file = File.of(reference)
    return f"{file.name} ({file.id[:8]})"


def _passages(before: Any, after: Any) -> Iterator[Passage]:
    if not (isinstance(before, str) and isinstance(after, str)):
        return
    if max(len(before), len(after)) <= _LONGEST_SHOWN_TWICE:
        return
    done = 0
    for is_same, group in groupby(filter(any, passages(before, after)), lambda pair: pair[0] == pair[1]):
        old, new = map("".join, zip(*group, strict=True))
        is_first, done = not done, done + len(old)
        if is_same:
            head = 0 if is_first and after.startswith(old) else _CONTEXT
            tail = 0 if done == len(before) and after.endswith(old) else _CONTEXT
            yield Passage(same=_shortened(old, head, tail))
        else:
            yield Passage(removed=_changed(old), added=_changed(new))


def _changed(text: str) -> str:
    """White space alone would not show, so it is drawn with signs."""
    return _shortened(text.translate(_SPACES) if text.isspace() else text, _LONGEST // 2, _LONGEST // 2)


def _shortened(text: str, head: int, tail: int) -> str:
    if len(text) <= head + tail + _CONTEXT:
        return visible(text)
    return visible(f"{text[:head]} … {text[len(text) - tail :]}")


def _text(value: Any) -> str | None:
    if value is _ABSENT:
        return None
    if is_reference(value):
        return File.of(value).name
    text = raw_json(with_file_names(value), _LONGEST)
    return re.sub(r"\n *", " ", text) if is_flat_object(value) else text
