"""An `llm` step's input and output, as the messages of a chat."""

from engine.core.values import JsonObject, dump

FIRST_ASKED = "first_asked"
"""In a replay's memo: the input as a person saw it, whose answer must not be shown as an example."""


def messages_of(input_data: JsonObject) -> list[JsonObject]:
    """The conversation, less the input's `system`."""
    prompt = [{"role": "user", "content": input_data["prompt"]}] if "prompt" in input_data else []
    return [*input_data.get("messages", ()), *prompt]


def instructions_of(input_data: JsonObject) -> list[JsonObject]:
    return [{"role": "system", "content": input_data["system"]}] if "system" in input_data else []


def reply_of(output: JsonObject, config: JsonObject) -> JsonObject | None:
    """What a model would have said to give this output. None if that is not a plain answer."""
    if "schema" in config:
        fields = {name: output[name] for name in config["schema"].get("properties", ()) if name in output}
        content = dump(fields) if fields else None
    else:
        message = output.get("message")
        content = None if isinstance(message, dict) and message.get("tool_calls") else output.get("text")
    return {"role": "assistant", "content": content} if isinstance(content, str) and content else None
