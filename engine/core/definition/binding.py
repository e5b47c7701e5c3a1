"""`bind`: the values that a run gives to a model's tool calls, and that the model can neither see nor set."""

from collections.abc import Iterator
from typing import Any

from engine.core.definition.plan import NodePlan
from engine.core.definition.restricted_inputs import refuse_closed_inputs
from engine.core.definition.schema_shape import Shape
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.values import JsonObject, type_name

BIND_FIELD = {
    "type": "object",
    "title": "Bound values",
    "description": "For each tool, input values that the model can neither see nor change.",
}

_ANNOTATIONS = {"title", "description", "default", "examples"}
_MOST_REFERENCES = 8


def check_bind(container: NodePlan, given: JsonObject) -> None:
    """Raises `InvalidInput`. Ignoring a misspelt tool name would leave that tool's values to the model."""
    if not container.takes_bind:
        refuse_closed_inputs({"bind": None}, given, "input")
    elif faults := list(bind_faults(container, given.get("bind", {}))):
        raise InvalidInput(*faults)


def bind_faults(container: NodePlan, bind: Any) -> Iterator[Fault]:
    if not isinstance(bind, dict):
        yield Fault(("input", "bind"), f"It must be an object, not {type_name(bind)}.")
        return
    for name, values in bind.items():
        if name not in container.calls:
            yield Fault(("input", "bind", name), unknown("tool", name, container.calls))
        elif not isinstance(values, dict):
            yield Fault(("input", "bind", name), f"It must be an object, not {type_name(values)}.")


def bound_values(container: NodePlan, given: JsonObject, name: str) -> JsonObject:
    """What the container's input binds for the tool of this name."""
    return given.get("bind", {}).get(name, {}) if container.takes_bind else {}


def with_bound(arguments: JsonObject, bound: JsonObject) -> JsonObject:
    """Objects are merged at any depth. Anywhere else, the bound value replaces the argument."""
    merged = dict(arguments)
    for key, value in bound.items():
        given = merged.get(key)
        merged[key] = (
            with_bound(given, value) if isinstance(given, dict) and isinstance(value, dict) else value
        )
    return merged


def without_bound(arguments: JsonObject, bound: JsonObject) -> JsonObject:
    """The arguments that `with_bound` would not replace."""
    kept = {}
    for key, value in arguments.items():
        if key not in bound:
            kept[key] = value
        elif (
            isinstance(value, dict)
            and isinstance(bound[key], dict)
            and (rest := without_bound(value, bound[key]))
        ):
            kept[key] = rest
    return kept


def bound_fields(bound: JsonObject) -> JsonObject:
    """The bound values with null for each but the objects, so that it is alike for all runs of a flow."""
    return {key: bound_fields(value) if isinstance(value, dict) else None for key, value in bound.items()}


def schema_without(schema: JsonObject, bound: JsonObject) -> JsonObject:
    """The schema of what is left for the model to give."""
    left: JsonObject = _without(schema, bound, Shape.of(schema), _MOST_REFERENCES)
    return left


def _without(schema: Any, bound: JsonObject, whole: Shape, references: int) -> Any:
    if not bound or not isinstance(schema, dict):
        return schema
    if "$ref" in schema and references:
        # The target may describe other fields too, so it is copied here before it is changed.
        own = {key: value for key, value in schema.items() if key != "$ref"}
        target = whole.target(schema["$ref"])
        is_plain = isinstance(target, dict) and not own.keys() & target.keys() - _ANNOTATIONS
        inlined = target | own if is_plain else own | {"allOf": [*own.get("allOf", ()), target or schema]}
        return _without(inlined, bound, whole, references - 1) if target else schema
    left = {key: value for key, value in schema.items() if key not in ("default", "examples")}
    for key in left.keys() & {"allOf", "anyOf", "oneOf"}:
        left[key] = [_without(each, bound, whole, references) for each in left[key]]
    properties, partly_bound = {}, set()
    for name, field in left.get("properties", {}).items():
        if name not in bound:
            properties[name] = field
        elif isinstance(bound[name], dict):
            inner = _without(field, bound[name], whole, _MOST_REFERENCES)
            if whole.part(inner).properties or not whole.part(field).properties:
                properties[name] = inner
            if whole.part(inner).keywords.get("required"):
                partly_bound.add(name)
    if "properties" in left:
        left["properties"] = properties
    if "required" in left:
        left["required"] = [name for name in left["required"] if name not in bound or name in partly_bound]
    return left
