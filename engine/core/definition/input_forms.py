"""A form whose JSON Schema comes with a step's input, and so from whoever starts the run."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from engine.core.definition.form_limits import check_form_size
from engine.core.definition.plan import NodePlan
from engine.core.definition.schema_shape import Shape
from engine.core.definition.schemas import Schema
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject, dump, load

_PLACE = ("input", "schema")
_KEYWORDS = frozenset(
    {"$schema", "$ref", "type", "properties", "required", "additionalProperties", "allOf", "anyOf", "oneOf"}
)
"""An object with none of these keys is data that happens to be named `schema`."""


class FormTool(ToolsNode):
    """A tool that only asks a person, and whose input's `schema` shapes and checks the answer."""


def takes_form(node: NodePlan) -> bool:
    """On a node with an `output_schema` of its own, a field named `schema` is only data."""
    return node.output_schema is None and node.use is not None and isinstance(node.use.tool, FormTool)


def form_in(given: JsonObject) -> Schema | None:
    """The input's schema, if it has one. Raises `InvalidInput` if that cannot serve as a form."""
    source = given.get("schema")
    if not isinstance(source, dict) or _KEYWORDS.isdisjoint(source):
        return None
    check_form_size(source, *_PLACE)
    return _compiled(dump(source))


def with_form(node: NodePlan, given: JsonObject | None) -> NodePlan:
    """The node that an answer must suit: itself, or a copy with the input's schema as `output_schema`."""
    if given and takes_form(node):
        with suppress(InvalidInput):  # That has failed the step, and a person may still give it an output.
            if form := form_in(given):
                return replace(node, output_schema=form)
    return node


@lru_cache(maxsize=32)
def _compiled(text: str) -> Schema:
    schema = Schema(load(text), *_PLACE, small_patterns=True)
    if Shape.of(schema.source).type not in (None, "object"):
        raise InvalidInput(Fault((*_PLACE, "type"), "It must be `object`, because an answer is an object."))
    return schema
