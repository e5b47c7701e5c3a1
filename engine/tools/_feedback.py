"""What a model is told when a person sends its answer back."""

from engine.core.definition.context import ExecutionContext
from engine.core.values import JsonObject, dump
from engine.tools._conversations import messages_of, reply_of


def with_feedback(input_data: JsonObject, context: ExecutionContext) -> JsonObject:
    """An `llm` input whose conversation goes on with each earlier answer and the comment on it."""
    if not context.feedback or not (messages := messages_of(input_data)):
        return input_data
    for each in context.feedback:
        if earlier := _earlier_answer(each["output"] or {}, context.config):
            messages += [earlier, comment_message(each["comment"])]
        else:
            messages = _with_note(messages, f"A reviewer adds this comment:\n\n{each['comment']}")
    return {key: value for key, value in input_data.items() if key != "prompt"} | {"messages": messages}


def comment_message(comment: str) -> JsonObject:
    """The message that follows an answer that was sent back."""
    content = (
        f"A reviewer sent your answer back with this comment:\n\n{comment}\n\nGive the whole answer again."
    )
    return {"role": "user", "content": content}


def _earlier_answer(output: JsonObject, config: JsonObject) -> JsonObject | None:
    """Tool calls are given as text, because servers refuse a call that no tool message answers."""
    message = output.get("message")
    if "schema" not in config and isinstance(message, dict) and message.get("tool_calls"):
        calls = dump([call.get("function") for call in message["tool_calls"]])
        proposed = f"I proposed these tool calls, which have not been made: {calls}"
        return {"role": "assistant", "content": "\n\n".join(filter(None, [output.get("text"), proposed]))}
    return reply_of(output, config)


def _with_note(messages: list[JsonObject], note: str) -> list[JsonObject]:
    """Some chat templates refuse two user messages in a row, so the note joins the last one if it can."""
    *earlier, last = messages
    if last.get("role") == "user" and isinstance(last.get("content"), str):
        return [*earlier, last | {"content": f"{last['content']}\n\n{note}"}]
    return [*messages, {"role": "user", "content": note}]
