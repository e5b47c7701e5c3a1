"""Finds the faults of a large value a part at a time.

jsonschema-rs makes every error before it gives the first, and each takes about two kilobytes. So a large
value is checked as many small ones: each has a run of one container's elements, inside the same containers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jsonschema_rs

from engine.core.values import Path

PART_SIZE = 500
"""How many values, at any depth, are checked together."""
_KEPT_KEYS = 100
_KEPT_SIZE = 20

Key = str | int


@dataclass(frozen=True)
class Part:
    value: Any
    """A small stand-in for the whole value."""
    route: Path
    """Where the container is in the stand-in."""
    real_route: Path
    """Where it is in the whole value."""
    keys: dict[str, Key]
    """For each element under check, its key in the stand-in as text, and its real key."""

    def errors(self, found: Iterable[jsonschema_rs.ValidationError]) -> Iterator[tuple[Path, Any]]:
        """Those about the elements under check, with their real paths. The others may be due to the cuts."""
        depth, route = len(self.route), list(map(str, self.route))
        for error in found:
            path = error.instance_path
            if list(map(str, path[:depth])) != route[: len(path)]:
                continue
            if len(path) > depth:
                if (key := self.keys.get(str(path[depth]))) is not None:
                    yield (*self.real_route, key, *path[depth + 1 :]), error
            elif len(path) == depth and isinstance(
                error.kind, jsonschema_rs.ValidationErrorKind.PropertyNames
            ):
                yield self.real_route, error
            else:  # An anyOf or a oneOf around the container holds the errors of its alternatives.
                for branch in getattr(error.kind, "context", ()):
                    yield from self.errors(branch)


def is_large(value: Any) -> bool:
    return _size(value, PART_SIZE) > PART_SIZE


def parts_of(value: Any, head: int) -> Iterator[Part]:
    """Each part of a list starts with the list's first `head` items, whose places may have own schemas."""
    is_list = isinstance(value, list)
    kept = {key: _shrunk(child) for key, child in islice(_entries(value), head if is_list else _KEPT_KEYS)}

    def stand_in(chosen: dict[Key, Any]) -> tuple[Any, dict[Key, Key]]:
        """The container with only these elements and the kept ones, and the key in it of each element."""
        both = kept | chosen
        if not is_list:
            return both, {key: key for key in chosen}
        return list(both.values()), {key: place for place, key in enumerate(both) if key in chosen}

    def part(chosen: dict[Key, Any]) -> Part:
        container, places = stand_in(chosen)
        return Part(container, (), (), {str(place): key for key, place in places.items()})

    chosen: dict[Key, Any] = {}
    room = PART_SIZE
    for key, child in _entries(value):
        size = _size(child, PART_SIZE)
        if chosen and size > room:
            yield part(chosen)
            chosen, room = {}, PART_SIZE
        if size <= PART_SIZE:
            chosen[key], room = child, room - size
            continue
        for inner in parts_of(child, head):
            container, places = stand_in({key: inner.value})
            yield Part(container, (places[key], *inner.route), (key, *inner.real_route), inner.keys)
    if chosen:
        yield part(chosen)


def head_length(schema: Any) -> int:
    """The longest `prefixItems` in the schema, and at least 1, so that a list of mixed types stays mixed."""
    if not isinstance(schema, dict | list):
        return 1
    own = schema.get("prefixItems") if isinstance(schema, dict) else None
    return max(
        [len(own) if isinstance(own, list) else 1, 1, *(head_length(each) for _, each in _entries(schema))]
    )


def _entries(value: Any) -> Iterable[tuple[Key, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value)


def _shrunk(value: Any) -> Any:
    """The value if it is small, as one that tells alternatives apart is. Otherwise an empty one."""
    return value if _size(value, _KEPT_SIZE) <= _KEPT_SIZE else type(value)()


def _size(value: Any, most: int) -> int:
    """How many values it has, itself included. It stops counting soon after `most`."""
    if not isinstance(value, dict | list):
        return 1
    size = 1
    for child in value.values() if isinstance(value, dict) else value:
        if (size := size + _size(child, most - size)) > most:
            break
    return size
