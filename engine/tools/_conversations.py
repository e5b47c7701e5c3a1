"""An `llm` step's input and output, as the messages of a chat."""

from collections.abc import Sequence
from itertools import takewhile

from engine.core.definition.conversation import messages_of
from engine.core.values import JsonObject, dump

ORIGINAL_INPUT = "first_asked"
"""The memo key under which a replay passes the original input, whose answer must not be shown as an example.
"""


def chat_of(
    input_data: JsonObject, config: JsonObject, examples: Sequence[JsonObject] = ()
) -> list[JsonObject]:
    """All that the model is shown: the instructions, any examples, and the conversation."""
    messages = messages_of(input_data)
    opening = list(takewhile(lambda message: message.get("role") in ("system", "developer"), messages))
    system = [{"role": "system", "content": input_data["system"]}] if "system" in input_data else []
    instructions = [*system, *opening]
    if "schema" in config:
        instructions = _with_schema(instructions, config["schema"])
    return [*instructions, *examples, *messages[len(opening) :]]


def _with_schema(instructions: list[JsonObject], schema: JsonObject) -> list[JsonObject]:
    """Adds the schema to the last instruction message, since some chat templates accept only one.

    This is needed because many servers ignore `response_format`, or enforce it without showing it to the
    model.
    """
    rule = f"Answer with only a JSON object that fits this JSON Schema:\n{dump(schema)}"
    *earlier, last = instructions or [{"role": "system"}]
    if isinstance(content := last.get("content"), list):
        return [*earlier, last | {"content": [*content, {"type": "text", "text": rule}]}]
    return [*earlier, last | {"content": f"{content}\n\n{rule}" if content else rule}]


def tools_of(input_data: JsonObject, config: JsonObject) -> list[JsonObject]:
    """The functions that the model is offered."""
    return [] if "schema" in config else config.get("tools") or input_data.get("tools") or []


def reply_of(output: JsonObject, config: JsonObject) -> JsonObject | None:
    """What a model would have said to give this output. None if that is not a plain answer."""
    if "schema" in config:
        fields = {name: output[name] for name in config["schema"].get("properties", ()) if name in output}
        content = dump(fields) if fields else None
    else:
        message = output.get("message")
        content = None if isinstance(message, dict) and message.get("tool_calls") else output.get("text")
    return {"role": "assistant", "content": content} if isinstance(content, str) and content else None
