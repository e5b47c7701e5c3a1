"""What a model is told of the tools that it may call, and the check of the arguments that it gives."""

from functools import lru_cache

from engine.core.definition.binding import bound_fields, bound_values, schema_without
from engine.core.definition.plan import NodePlan, Offer
from engine.core.definition.schemas import Schema
from engine.core.errors import InvalidInput
from engine.core.values import JsonObject, dump, load


def offered_tools(calls: NodePlan, given: JsonObject) -> list[JsonObject]:
    """The allowed tools in OpenAI's format, for a container with this input. Callers must not change them."""
    return [
        _function(name, node, _bound_key(bound_values(calls, given, name)))
        for name, node in calls.calls.items()
    ]


def own_parameters(offer: Offer, bound: JsonObject) -> Schema | None:
    """The schema that the flow's author wrote for the arguments, if any, less what is bound."""
    return offer.parameters and (
        _narrowed(offer.parameters, _bound_key(bound)) if bound else offer.parameters
    )


def with_parameters(input_schema: JsonObject | None, parameters: JsonObject) -> JsonObject:
    """A schema for a form of a call's whole input, in which `parameters` describes the fields that it has."""
    whole = input_schema or {}
    merged = {
        key: whole.get(key, {}) | parameters[key] for key in ("properties", "$defs") if key in parameters
    }
    return whole | merged | {"required": [*whole.get("required", ()), *parameters.get("required", ())]}


def check_edited_call(node: NodePlan, before: JsonObject, after: JsonObject) -> None:
    """Raises `InvalidInput` if a person's edit breaks `parameters` where the input did not before."""
    if parameters := node.offer and node.offer.parameters:
        known = {(fault.path, fault.message) for fault in parameters.faults(before, "input")}
        if faults := [
            each for each in parameters.faults(after, "input") if (each.path, each.message) not in known
        ]:
            raise InvalidInput(*faults)


def _bound_key(bound: JsonObject) -> str:
    return dump(bound_fields(bound)) if bound else "{}"


@lru_cache(maxsize=1024)
def _narrowed(parameters: Schema, bound_key: str) -> Schema:
    return Schema(schema_without(parameters.source, load(bound_key)))


@lru_cache(maxsize=1024)
def _function(name: str, node: NodePlan, bound_key: str) -> JsonObject:
    offer = node.offer
    assert offer is not None
    schema = offer.parameters or node.input_schema
    hidden = load(bound_key) | dict.fromkeys(offer.closed_inputs)
    if use := node.use:  # Where the config fixes such a field, as an address, the tool ignores the input's.
        hidden |= dict.fromkeys({*use.tool.restricted_inputs} - {*use.tool.restricted_inputs_for(use.config)})
    # Some servers refuse a function whose parameters lack `type` or `properties`.
    parameters = {"type": "object", "properties": {}} | schema_without(
        schema.source if schema else {}, hidden
    )
    described = {"description": offer.description} if offer.description else {}
    return {"type": "function", "function": {"name": name, **described, "parameters": parameters}}
