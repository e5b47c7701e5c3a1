"""The `tool_calls` tool, and the parsing of the calls in an assistant message."""

from engine.core.definition.binding import BIND_FIELD, with_bound, without_bound
from engine.core.definition.offers import own_parameters
from engine.core.definition.plan import NodePlan
from engine.core.definition.restricted_inputs import refuse_closed_inputs
from engine.core.definition.schemas import Schema
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Fault, InvalidInput, ToolError, unknown
from engine.core.values import JsonObject, encode_object, load

_CALL = {
    "type": "object",
    "properties": {
        "id": {"type": ["string", "null"]},
        "function": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
    },
    "required": ["function"],
}
MESSAGE = {"type": "object", "properties": {"tool_calls": {"type": ["array", "null"], "items": _CALL}}}

_LONGEST_QUOTE = 300


class ToolCalls(ToolsNode):
    """Never executed itself: the scheduler makes a step of each call."""

    name = "tool_calls"
    description = "Run the tool calls of an assistant message in parallel, each as its own step."
    effect = "none"
    restricted_inputs = ("bind",)
    input_schema = {
        "type": "object",
        "properties": {"message": {"title": "Assistant message", **MESSAGE}, "bind": BIND_FIELD},
        "required": ["message"],
    }
    output_schema = {
        "type": "object",
        "properties": {"messages": {"type": "array", "items": {"type": "object"}}},
        "required": ["messages"],
    }
    config_schema = {
        "type": "object",
        "properties": {
            "tools": {
                "title": "Allowed tools",
                "description": "A list of names, or a mapping from each name to its tool and policy.",
                "type": ["array", "object"],
            }
        },
        "required": ["tools"],
    }


_message_schema = Schema(MESSAGE)


def calls_in(given: JsonObject) -> list[JsonObject]:
    """Each call as `{id, name, arguments}`. The input is `{message}`, or the message itself."""
    path = ("input", "message") if "message" in given else ("input",)
    message = given.get("message", given)
    if message is given and not given.keys() & {"tool_calls", "role"}:
        raise InvalidInput(Fault(("input", "message"), "An assistant message is required."))
    _message_schema.check(message, *path)
    calls: dict[str, JsonObject] = {}
    for index, call in enumerate(message.get("tool_calls") or ()):
        # Some servers give no ids. These have nine letters and digits, which is all that Mistral takes.
        call_id, function = call.get("id") or f"call{index:05}", call["function"]
        if call_id in calls:
            raise InvalidInput(Fault((*path, "tool_calls", index, "id"), f"Duplicate call id '{call_id}'."))
        calls[call_id] = {"id": call_id, "name": function["name"], "arguments": _parsed(function)}
    return list(calls.values())


def _parsed(function: JsonObject) -> object:
    arguments = function.get("arguments") or {}
    try:
        return load(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def arguments_of(call: JsonObject, container: NodePlan, bound: JsonObject) -> str:
    """The input of a call's step. What a model got wrong fails as `bad_call`, which opens no task."""
    node = container.calls.get(call["name"])
    if node is None or node.offer is None:
        raise ToolError(unknown("tool", call["name"], container.calls), retryable=False, kind="bad_call")
    try:
        if isinstance(call["arguments"], str):
            message = f"They are not a JSON object: {call['arguments'][:_LONGEST_QUOTE]}"
            raise InvalidInput(Fault(("arguments",), message))
        arguments = without_bound(load(encode_object(call["arguments"], "arguments")), bound)
        refuse_closed_inputs(node.offer.closed_inputs, arguments, "arguments")
        if parameters := own_parameters(node.offer, bound):
            arguments = parameters.coerce(arguments, "arguments")
        given = with_bound(arguments, bound)
        if node.use:
            refuse_closed_inputs(node.use.closed_inputs, given, "bind")
        return encode_object(_coerced(node, given, bound), "arguments")
    except InvalidInput as error:
        raise ToolError(str(error), retryable=False, kind="bad_call") from None


def _coerced(node: NodePlan, given: JsonObject, bound: JsonObject) -> JsonObject:
    try:
        return node.input_schema.coerce(given, "arguments") if node.input_schema else given
    except InvalidInput as error:
        raise InvalidInput(*(_without_bound_value(fault, bound) for fault in error.faults)) from None


def _without_bound_value(fault: Fault, bound: JsonObject) -> Fault:
    """A schema's message may quote the faulty value, and the model is not to see a bound one."""
    inside: object = bound
    for key in fault.path[1:]:
        if not isinstance(inside, dict):
            break
        inside = inside.get(key, {})
    if inside == {} or (fault.rule and fault.rule.keyword in ("required", "additionalProperties")):
        return fault
    rule = f" (`{fault.rule.keyword}`)" if fault.rule else ""
    return Fault(fault.path, f"With the values that the flow binds, it breaks the tool's schema{rule}.")
