"""A simplified view of a JSON Schema, for building forms and corrections. It validates nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from engine.core.values import JsonObject

_MOST_HOPS = 8
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


@dataclass(frozen=True)
class Shape:
    keywords: JsonObject
    """The schema of one value, with `$ref`, `allOf` and a union with null merged into its keywords."""
    root: JsonObject

    @classmethod
    def of(cls, schema: JsonObject | None) -> Shape:
        return cls(_fold(schema, schema or {}, _MOST_HOPS), schema or {})

    @property
    def nullable(self) -> bool:
        return "null" in _listed(self.keywords.get("type")) or None in self.keywords.get("enum", ())

    @property
    def type(self) -> str | None:
        """The one type besides null, with integers as `number`; `mixed` for several; None if it is open."""
        types = {"number" if each == "integer" else each for each in _listed(self.keywords.get("type"))}
        types.discard("null")
        if len(types) > 1 or "anyOf" in self.keywords:
            return "mixed"
        implied = "object" if "properties" in self.keywords else "array" if "items" in self.keywords else None
        return next(iter(types), implied)

    @property
    def options(self) -> list[Any]:
        return [self.keywords["const"]] if "const" in self.keywords else list(self.keywords.get("enum", ()))

    @property
    def properties(self) -> JsonObject:
        return dict(self.keywords.get("properties", {}))

    def requires(self, key: str) -> bool:
        return key in self.keywords.get("required", ())

    def child(self, key: str | int) -> Shape:
        if isinstance(key, int):
            first = self.keywords.get("prefixItems", [])
            schema = first[key] if key < len(first) else self.keywords.get("items")
        else:
            schema = self.keywords.get("properties", {}).get(key, self.keywords.get("additionalProperties"))
        return self.part(schema)

    def part(self, schema: Any) -> Shape:
        """The shape of another schema, whose references point into the same document."""
        return Shape(_fold(schema, self.root, _MOST_HOPS), self.root)

    def target(self, reference: str) -> Any:
        """What a `$ref` points to. None if it is not a place in this document."""
        return _target(reference, self.root)

    def blank(self, like: Any = None, depth: int = 3) -> Any:
        """A value to start from. Where the schema is silent, it takes the shape of `like`."""
        if self.keywords.get("default") is not None:
            return self.keywords["default"]
        if self.options:
            return self.options[0]
        kind = self.type or type_of(like)
        if kind != "object":
            return {"array": [], "string": "", "number": 0, "boolean": False}.get(kind or "")
        if not self.properties and isinstance(like, dict):
            return {key: self.child(key).blank(value) for key, value in like.items()}
        # Answers that only a person can give are left out, so that the schema asks for them.
        children = {key: self.child(key) for key in (self.properties if depth else ())}
        return {
            key: child.blank(depth=depth - 1)
            for key, child in children.items()
            if child.keywords.get("default") is not None
            or (self.requires(key) and (child.type in ("object", "array") or "const" in child.keywords))
        }


def type_of(value: Any) -> str | None:
    return _TYPES.get(type(value))


def _fold(schema: Any, root: JsonObject, hops: int) -> JsonObject:
    if not isinstance(schema, dict) or not hops:
        return {}
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
    parts = [_fold(_target(schema["$ref"], root), root, hops - 1)] if "$ref" in schema else []
    parts += [_fold(each, root, hops - 1) for each in schema.get("allOf", ())]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        parts.append(_union([_fold(each, root, hops - 1) for each in branches]))
    merged: JsonObject = {}
    for part in (*parts, own):
        both = {
            "properties": {**merged.get("properties", {}), **part.get("properties", {})},
            "required": [*merged.get("required", ()), *part.get("required", ())],
        }
        merged |= part | {key: value for key, value in both.items() if value}
    return merged


def _union(branches: list[JsonObject]) -> JsonObject:
    real = [each for each in branches if each.get("type") != "null"]
    null = ["null"] if len(real) < len(branches) else []
    if len(real) == 1:
        return real[0] | {"type": [*_listed(real[0].get("type")), *null]}
    options = [Shape(each, {}).options for each in real]
    if all(options):
        return {"enum": [option for each in options for option in each], "type": null}
    # Branches that only add rules, such as "one of these two is required", leave the shape as it is.
    return {"anyOf": real, "type": null} if any("type" in each for each in real) else {}


def _target(reference: str, root: JsonObject) -> Any:
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for part in unquote(reference).split("/")[1:]:
        holder = {str(i): each for i, each in enumerate(target)} if isinstance(target, list) else target
        target = holder.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(holder, dict) else None
    return target


def _listed(types: Any) -> list[str]:
    return [types] if isinstance(types, str) else list(types or ())
