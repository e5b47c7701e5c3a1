"""The single values inside a JSON object, by dotted paths such as `items.0.amount`."""

from collections.abc import Iterator
from typing import Any

from engine.core.definition.schema_shape import Shape
from engine.core.values import JsonObject, Path

_DEEPEST = 8
"""A schema may refer to itself."""


def children(value: Any) -> list[tuple[str, Any]]:
    """The keys or indexes of an object or a list, with their values. A single value has none."""
    if isinstance(value, dict):
        return list(value.items())
    return [(str(index), item) for index, item in enumerate(value)] if isinstance(value, list) else []


def leaves(value: Any, *path: str) -> Iterator[tuple[str, Any]]:
    """Each value that is neither an object nor a list, with its path."""
    if not isinstance(value, dict | list):
        yield ".".join(path), value
    for key, child in children(value):
        yield from leaves(child, *path, key)


def texts_in(value: Any) -> list[str]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, str)]


def value_at(value: Any, path: Path, absent: Any) -> Any:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return absent
    return value


def nested(values: JsonObject) -> JsonObject:
    """The object that has each value at its path. It makes no lists."""
    whole: JsonObject = {}
    for path, value in values.items():
        *outer, last = path.split(".")
        holder = whole
        for key in outer:
            holder = holder.setdefault(key, {})
        holder[last] = value
    return whole


def leaf_shapes(shape: Shape, *path: str) -> Iterator[tuple[str, Shape]]:
    """Each field that has no fields of its own, with its path. A list counts as one field."""
    for name in shape.properties:
        child = shape.child(name)
        if child.properties and len(path) < _DEEPEST:
            yield from leaf_shapes(child, *path, name)
        else:
            yield ".".join((*path, name)), child
