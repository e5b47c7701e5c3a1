"""One request of an agent: asks the model for its next calls, or for its answer."""

from engine.core.definition.context import ExecutionContext
from engine.core.errors import ToolError
from engine.core.limits import LIMITS
from engine.core.values import JsonObject, load
from engine.tools._chat_files import chat_files
from engine.tools._lazy_import import preload
from engine.tools._llm_call import ask


async def request(input_data: JsonObject, context: ExecutionContext) -> JsonObject:
    """The input is that of `llm`, with `opening`: how many of its messages the agent itself was given."""
    config, messages, opening = context.config, input_data["messages"], input_data["opening"]
    if len(messages) > opening:
        # A `tool_choice` that forces a call would never let the model answer if it held for every turn.
        config = {key: value for key, value in config.items() if key != "tool_choice"}
    examples = []
    if config.get("examples"):
        await preload("_few_shot")
        from engine.tools._few_shot import few_shot_examples

        examples = await few_shot_examples({"messages": messages[:opening]}, context)
    asked = input_data | {"messages": [_sendable(each) for each in messages]}
    async with chat_files(asked, context) as files:
        reply, answer, measures = await ask(
            asked, config, examples, input_data["tools"], on_usage=context.on_usage, is_turn=True, files=files
        )
    if len(reply.tool_calls) > LIMITS.max_items:
        message = f"The model asked for {len(reply.tool_calls):,} calls, over {LIMITS.describe('max_items')}."
        raise ToolError(message, kind="bad_reply")
    structured = {"answer": answer} if "schema" in config and not reply.tool_calls else {}
    return {"text": reply.text, "message": reply.message, **structured, **measures}


def _sendable(message: JsonObject) -> JsonObject:
    """Servers that parse earlier calls refuse the whole request if one has broken arguments.

    Such a call is sent with none. Its reply quotes what the model wrote.
    """
    calls = message.get("tool_calls")
    if not isinstance(calls, list):
        return message
    return message | {
        "tool_calls": [
            call | {"function": call["function"] | {"arguments": "{}"}} if _is_broken(call) else call
            for call in calls
        ]
    }


def _is_broken(call: object) -> bool:
    match call:
        case {"function": {"arguments": str(arguments)}}:
            try:
                return not isinstance(load(arguments), dict)
            except (ValueError, RecursionError):
                return True
    return False
