"""What a model is told when a person sends its answer back."""

from engine.core.definition.context import ExecutionContext
from engine.core.definition.conversation import messages_of, with_comment
from engine.core.values import JsonObject, dump
from engine.tools._conversations import reply_of


def with_feedback(input_data: JsonObject, context: ExecutionContext) -> JsonObject:
    """An `llm` input whose conversation goes on with each earlier answer and the comment on it."""
    if not context.feedback or not (messages := messages_of(input_data)):
        return input_data
    for each in context.feedback:
        earlier = _earlier_answer(each["output"] or {}, context.config)
        messages = with_comment([*messages, earlier] if earlier else messages, each["comment"])
    rest = {key: value for key, value in input_data.items() if key not in ("prompt", "attachments")}
    return rest | {"messages": messages}


def _earlier_answer(output: JsonObject, config: JsonObject) -> JsonObject | None:
    """Tool calls are given as text, because servers refuse a call that no tool message answers."""
    message = output.get("message")
    if "schema" not in config and isinstance(message, dict) and message.get("tool_calls"):
        calls = dump([call.get("function") for call in message["tool_calls"]])
        proposed = f"I proposed these tool calls, which have not been made: {calls}"
        return {"role": "assistant", "content": "\n\n".join(filter(None, [output.get("text"), proposed]))}
    return reply_of(output, config)
