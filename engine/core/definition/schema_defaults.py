"""Gives the fields that an input leaves out the `default` that its schema declares."""

from collections.abc import Iterator
from typing import Any

from engine.core.errors import Fault, TooLarge
from engine.core.limits import LIMITS
from engine.core.values import JsonObject, Path, dump, load


class DefaultFiller:
    """Serves one value, which it never changes: `fill` copies each part that it adds to."""

    def __init__(self, root: JsonObject, path: Path) -> None:
        self._root, self._path = root, path
        self._size = 0
        self.nulls: list[Path] = []
        """The paths at which it put null. Schemas often have that default although their type forbids it."""

    def fill(self, value: Any, schema: Any, place: Path = (), within: tuple[int, ...] = ()) -> Any:
        """`within` holds the schemas whose defaults are being filled, so that a recursive one ends."""
        if isinstance(value, dict | list):
            for each in self._applying(schema, set()):
                fill = self._fields if isinstance(value, dict) else self._items
                value = fill(value, each, place, within)
        return value

    def _fields(self, value: Any, schema: JsonObject, place: Path, within: tuple[int, ...]) -> Any:
        declared, changed = schema.get("properties", {}), {}
        others = None if "patternProperties" in schema else schema.get("additionalProperties")
        for key, child in value.items():
            if (filled := self.fill(child, declared.get(key, others), (*place, key), within)) is not child:
                changed[key] = filled
        for key, field in declared.items():
            if key in value or id(field) in within:
                continue
            source = next((each for each in self._applying(field, set()) if "default" in each), None)
            if source is not None:
                default = self._copy(source["default"], (*place, key))
                changed[key] = self.fill(default, field, (*place, key), (*within, id(field)))
        return value | changed if changed else value

    def _items(self, value: Any, schema: JsonObject, place: Path, within: tuple[int, ...]) -> Any:
        first, rest = schema.get("prefixItems", ()), schema.get("items")
        filled = [
            self.fill(item, first[index] if index < len(first) else rest, (*place, index), within)
            for index, item in enumerate(value)
        ]
        return value if all(new is old for new, old in zip(filled, value, strict=True)) else filled

    def _copy(self, default: Any, place: Path) -> Any:
        text = dump(default)
        self._size += len(text) + len(str(place[-1]))
        if self._size > LIMITS.max_value_bytes:
            message = f"With its defaults, it would be over {LIMITS.describe('max_value_bytes')}."
            raise TooLarge(Fault(self._path, message))
        if default is None:
            self.nulls.append(place)
        return load(text)

    def _applying(self, schema: Any, seen: set[int]) -> Iterator[JsonObject]:
        """The schema and the subschemas sure to apply. Of alternatives, that is only X in "X or null"."""
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        inner = [self._target(schema.get("$ref", "")), *schema.get("allOf", ())]
        for key in ("anyOf", "oneOf"):
            branches = [each for each in schema.get(key, ()) if each != {"type": "null"}]
            inner += branches if len(branches) == 1 else ()
        for each in inner:
            yield from self._applying(each, seen)

    def _target(self, reference: str) -> Any:
        start, *parts = reference.split("/")
        found: Any = self._root if start == "#" else None
        for part in parts:
            found = found.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found
