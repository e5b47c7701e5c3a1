"""What changed between two JSON values, field by field."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engine.core.errors import Fault
from engine.core.values import Path
from engine.templatetags._values import raw_json, visible

_ABSENT = object()
_LONGEST = 2000


@dataclass(frozen=True)
class Change:
    place: str
    before: str | None
    """JSON text, or None where the field was absent."""
    after: str | None


def changes(before: Any, after: Any, path: Path = ()) -> Iterator[Change]:
    """Key order is no change. A change of type is one: 1, 1.0, "1" and true all differ."""
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from changes(before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key))
    elif type(before) is not type(after) or before != after:
        yield Change(visible(Fault(path, "").place, 200), _text(before), _text(after))


def _text(value: Any) -> str | None:
    return None if value is _ABSENT else raw_json(value, _LONGEST)
