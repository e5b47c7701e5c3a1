"""Tells whether two inputs make the same call, however each of them is written."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from engine.core.definition.decorator import FunctionTool
from engine.core.definition.plan import NodePlan, ToolUse
from engine.core.definition.schema_defaults import DefaultFiller
from engine.core.definition.schema_shape import Shape
from engine.core.errors import InvalidInput
from engine.core.values import JsonObject, digest


def call_digest(node: NodePlan, use: ToolUse | None, given: JsonObject) -> str:
    """A digest of what is called, and of the input as it will arrive. `use` is None for a container."""
    if use is None:
        return digest([node.flow.name if node.flow else node.name, _plain(given, Shape.of(None))])
    schema = use.input_schema
    if schema:
        with suppress(InvalidInput):  # The call will fail for the same reason.
            given = schema.coerce(given)
            # A function's schema leaves its defaults to Python, so `coerce` has not filled them in.
            given = DefaultFiller(schema.source, ()).fill(given, schema.source)
    shape = Shape.of(schema.source if schema else None)
    return digest([use.tool.name, use.config, _plain(given, shape, _also_read(node, use, given))])


def _also_read(node: NodePlan, use: ToolUse, given: JsonObject) -> Collection[str]:
    """The fields that the tool may read although its schema does not declare them."""
    if isinstance(use.tool, FunctionTool):
        return given if use.tool.takes_rest else ()
    return Shape.of(node.offer.parameters.source).properties if node.offer and node.offer.parameters else ()


def _plain(value: Any, shape: Shape, also_read: Collection[str] = ()) -> Any:
    """The value without null or undeclared fields, and with numbers as text: 15, 15.0 and "15" are equal."""
    if isinstance(value, dict):
        declared, keywords = shape.properties, shape.keywords
        is_open = (
            not declared
            or keywords.get("additionalProperties", False) is not False
            or "patternProperties" in keywords
        )
        return {
            key: _plain(each, shape.child(key))
            for key, each in value.items()
            if each is not None and (is_open or key in declared or key in also_read)
        }
    if isinstance(value, list):
        return [_plain(each, shape.child(index)) for index, each in enumerate(value)]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) in (int, float) else value
