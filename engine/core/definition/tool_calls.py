"""The `tool_calls` tool, and the parsing of the calls in an assistant message."""

from engine.core.definition.plan import NodePlan
from engine.core.definition.restricted_inputs import refuse_closed_inputs
from engine.core.definition.schemas import Schema
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Fault, InvalidInput, ToolError, unknown
from engine.core.values import JsonObject, dump, encode_object, load

_CALL = {
    "type": "object",
    "properties": {
        "id": {"type": ["string", "null"]},
        "function": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
    },
    "required": ["function"],
}
_MESSAGE = {"type": "object", "properties": {"tool_calls": {"type": ["array", "null"], "items": _CALL}}}


class ToolCalls(ToolsNode):
    """Never executed itself: the scheduler makes a step of each call."""

    name = "tool_calls"
    description = "Run the tool calls of an assistant message in parallel, each as its own step."
    effect = "none"
    input_schema = {
        "type": "object",
        "properties": {"message": {"title": "Assistant message", **_MESSAGE}},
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
                "description": "A list of names, or a mapping from each name to its policy.",
                "type": ["array", "object"],
            }
        },
        "required": ["tools"],
    }


_message_schema = Schema(_MESSAGE)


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


def arguments_of(call: JsonObject, container: NodePlan) -> str:
    """The input of a call's step. What a model got wrong fails as `bad_call`, which opens no task."""
    node = container.calls.get(call["name"])
    if node is None:
        raise ToolError(unknown("tool", call["name"], container.calls), retryable=False, kind="bad_call")
    try:
        if isinstance(call["arguments"], str):
            raise InvalidInput(Fault(("arguments",), "They are not a JSON object."))
        text = encode_object(call["arguments"], "arguments")
        if node.use:
            refuse_closed_inputs(node.use.closed_inputs, call["arguments"], "arguments")
        return dump(node.input_schema.coerce(load(text), "arguments")) if node.input_schema else text
    except InvalidInput as error:
        raise ToolError(str(error), retryable=False, kind="bad_call") from None
