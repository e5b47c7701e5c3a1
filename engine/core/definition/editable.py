"""`review.editable`: the paths in a step's input, such as `json.amount`, that a reviewer may change."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from engine.core.definition.agreement import same
from engine.core.definition.plan import NodePlan
from engine.core.definition.schema_shape import Shape
from engine.core.errors import unknown
from engine.core.values import JsonObject, Path

_ABSENT = object()
_WORKED_OUT = object()
"""A part of a node's `input` that is only known once the run has come to it."""


@dataclass(frozen=True)
class Editable:
    """The paths in one input that a reviewer may edit. Everything under such a path is editable too."""

    paths: tuple[Path, ...]

    @classmethod
    def of(cls, entries: Iterable[str], value: JsonObject) -> "Editable":
        return cls(tuple(filter(None, (_path_in(value, entry) for entry in entries))))

    def opens(self, path: Path) -> bool:
        return any(path[: len(each)] == each for each in self.paths)

    def keys_under(self, path: Path) -> list[str | int]:
        """The keys, in the value at `path`, that lead to an editable path."""
        return [each[len(path)] for each in self.paths if len(each) > len(path) and each[: len(path)] == path]


def locked_changes(node: NodePlan, old: JsonObject, new: JsonObject) -> list[str]:
    """The dotted paths at which two of the node's inputs differ, outside its `review.editable`."""
    editable = Editable.of(node.review.policy.editable if node.review else (), old)
    return [".".join(map(str, path)) for path in _locked_changes(editable, old, new, ())]


def why_impossible(entry: str, schema: JsonObject | None, mapping: Any) -> str | None:
    """Why no input of a node has this path, going by its schema and by its `input` as written."""
    shape, written, rest = Shape.of(schema), _as_written(mapping), entry
    while True:
        known = [*shape.properties, *(written if isinstance(written, dict) else ())]
        holder = entry.removesuffix(rest).rstrip(".")
        key, more = _split(rest, known)
        if not key:
            return "Write a field's name, or a path such as json.amount or lines.0.price."
        is_plain = written is not _WORKED_OUT and not isinstance(written, dict | list)
        if is_plain or shape.type in ("string", "number", "boolean"):
            return f"'{holder}' has no fields."
        if isinstance(written, list) or shape.type == "array":
            if not _is_index(key) or (isinstance(written, list) and int(key) >= len(written)):
                return f"'{holder}' is a list, and has no item '{key}'. Items are numbered from 0."
            shape = shape.child(int(key))
            written = _as_written(written[int(key)]) if isinstance(written, list) else written
        elif key not in known and (isinstance(written, dict) or _is_closed(shape)):
            return unknown("input field", key, known)
        else:
            shape = shape.child(key)
            if isinstance(written, dict):
                if key not in written and more is not None:
                    return f"The node's `input` has no '{key}'."
                written = _as_written(written.get(key))
        if more is None:
            return None
        rest = more


def _locked_changes(editable: Editable, old: Any, new: Any, path: Path) -> Iterator[Path]:
    if editable.opens(path):
        return
    keys: Iterable[str | int]
    if isinstance(old, dict) and isinstance(new, dict) and (not path or editable.keys_under(path)):
        keys = old | new
    elif (
        isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and editable.keys_under(path)
    ):
        old, new = dict(enumerate(old)), dict(enumerate(new))
        keys = old
    else:
        yield from () if same(old, new) else (path,)
        return
    for key in keys:
        yield from _locked_changes(editable, old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))


def _path_in(value: Any, entry: str) -> Path | None:
    """None unless the value has the object or the list that the last part is in."""
    if not isinstance(value, dict | list):
        return None
    name, rest = _split(entry, value if isinstance(value, dict) else ())
    key: str | int
    if isinstance(value, dict):
        key, child = name, value.get(name)
    elif _is_index(name) and int(name) < len(value):
        key, child = int(name), value[int(name)]
    else:
        return None
    if rest is None:
        return (key,)
    inner = _path_in(child, rest)
    return inner and (key, *inner)


def _split(entry: str, names: Iterable[str]) -> tuple[str, str | None]:
    """The first part, and the rest if there is any. A field's own name may have dots in it."""
    fitting = [name for name in names if entry == name or entry.startswith(f"{name}.")]
    first = max(fitting, key=len, default=entry.partition(".")[0])
    return first, None if first == entry else entry[len(first) + 1 :]


def _as_written(value: Any) -> Any:
    return _WORKED_OUT if value is None or (isinstance(value, str) and "{" in value) else value


def _is_index(part: str) -> bool:
    return part.isdecimal() and len(part) < 10


def _is_closed(shape: Shape) -> bool:
    return shape.keywords.get("additionalProperties") is False and "patternProperties" not in shape.keywords
