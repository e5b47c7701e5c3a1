"""What an edit changed, field by field."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from engine.core.errors import Fault
from engine.core.values import Path, dump
from review.forms.fields import ABSENT

_MOST_WORDS = 2000
_LONGEST = 2000
_CONTEXT = 60

Piece = tuple[str, str]
"""Some text, marked `same`, `removed` or `added`."""


@dataclass(frozen=True)
class Change:
    place: str
    pieces: list[Piece]


def difference(old: Any, new: Any, path: Path = ()) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from difference(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from difference(*pair, (*path, index))
    elif old is ABSENT or new is ABSENT or dump(old) != dump(new):
        yield Change(Fault(path, "").place, [(mark, _cut(mark, text)) for mark, text in _pieces(old, new)])


def _pieces(old: Any, new: Any) -> list[Piece]:
    if not (old and new and isinstance(old, str) and isinstance(new, str)):
        return [(mark, dump(each)) for mark, each in (("removed", old), ("added", new)) if each is not ABSENT]
    before, after = re.split(r"(\s+)", old), re.split(r"(\s+)", new)
    if max(len(before), len(after)) > _MOST_WORDS:
        return [("removed", old), ("added", new)]
    pieces = []
    for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        left, right = "".join(before[a:b]), "".join(after[c:d])
        pieces += [("same", left)] if tag == "equal" else [("removed", left), ("added", right)]
    return [piece for piece in pieces if piece[1]]


def _cut(mark: str, text: str) -> str:
    half = _CONTEXT if mark == "same" else _LONGEST // 2
    return text if len(text) <= 2 * half else f"{text[:half]} … {text[-half:]}"
