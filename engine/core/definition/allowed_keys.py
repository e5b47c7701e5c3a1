"""Which keys an object inside a value can have, where a schema or a definition rules out all others.

None means that it can have any, or that this cannot be told. So a key that is not listed is certainly absent.
"""

from collections.abc import Iterable
from typing import Any

from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.schema_shape import Shape
from engine.core.definition.schemas import Schema
from engine.core.expressions.field_reads import sole_path
from engine.core.values import JsonObject, Path

Keys = frozenset[str] | None


def keys_in_schema(schema: Schema | None, path: Path) -> Keys:
    try:
        return _SchemaWalk(schema.source).keys(schema.source, path) if schema else None
    except RecursionError:
        return None


def keys_in_flow(plan: Plan, path: Path) -> Keys:
    """`path` begins with a name that the flow's expressions see."""
    if path[0] == "input":
        return keys_in_schema(plan.input_schema, path[1:])
    node = plan.nodes.get(str(path[0]))
    return keys_in_output(node, path[1:]) if node else None


def keys_in_output(node: NodePlan, path: Path) -> Keys:
    if node.each and node.kind is Kind.LOOP:
        return keys_in_output(node.each, path) if node.output_schema or not node.review else None
    if node.each:
        is_in_item = len(path) > 1 and path[0] == "items" and isinstance(path[1], int)
        return keys_in_output(node.each, path[2:]) if is_in_item else None if path else frozenset({"items"})
    if node.flow and not (node.output_schema or node.review or node.fallback_use or node.fallback_output):
        return _keys_in_result(node.flow, path)  # Nobody and nothing else can give this node an output.
    schemas = [node.output_schema, *([node.fallback_use.output_schema] if node.fallback_use else [])]
    return _either(keys_in_schema(schema, path) for schema in schemas)


def _keys_in_result(plan: Plan, path: Path) -> Keys:
    written = plan.definition.get("output")
    if written is None:
        leaves = frozenset(name for name, dependents in plan.dependents.items() if not dependents)
        return keys_in_flow(plan, path) if path else leaves
    while isinstance(written, dict):
        if not path:
            return frozenset(written)
        written, path = written.get(path[0]), path[1:]
    source = sole_path(written)
    return keys_in_flow(plan, (*source, *path)) if source else None


class _SchemaWalk:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._found: dict[tuple[int, Path], Keys] = {}

    def keys(self, schema: Any, path: Path) -> Keys:
        if not isinstance(schema, dict):
            return frozenset() if schema is False and not path else None
        if "$id" in schema and schema is not self._root:  # Its references point into another document.
            return None
        if (asked := (id(schema), path)) not in self._found:
            self._found[asked] = None  # For a schema that refers to itself.
            found = [each for each in self._of_each_rule(schema, path) if each is not None]
            self._found[asked] = frozenset.intersection(*found) if found else None
        return self._found[asked]

    def _of_each_rule(self, schema: JsonObject, path: Path) -> Iterable[Keys]:
        yield self._own(schema, path)
        if isinstance(reference := schema.get("$ref"), str):
            yield self.keys(Shape({}, self._root).target(reference), path)
        yield from (self.keys(each, path) for each in schema.get("allOf", ()))
        for branches in (schema.get("anyOf", ()), schema.get("oneOf", ())):
            yield _either(self.keys(each, path) for each in branches if not _is_null(each))

    def _own(self, schema: JsonObject, path: Path) -> Keys:
        properties = schema.get("properties", {})
        if path and isinstance(path[0], int):
            return None if "prefixItems" in schema else self.keys(schema.get("items"), path[1:])
        if path and path[0] in properties:
            return self.keys(properties[path[0]], path[1:])
        if "patternProperties" in schema:
            return None
        if path:
            return self.keys(schema.get("additionalProperties"), path[1:])
        return frozenset(properties) if schema.get("additionalProperties") is False else None


def _is_null(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "null"


def _either(alternatives: Iterable[Keys]) -> Keys:
    found = list(alternatives)
    return None if None in found or not found else frozenset().union(*filter(None, found))
