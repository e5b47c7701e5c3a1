"""One call of the `llm` tool: asks the model, validates its answer, and measures its confidence."""

import asyncio
import re
from collections.abc import Callable

from engine.core.definition.context import ExecutionContext
from engine.core.definition.conversation import messages_of
from engine.core.definition.schemas import Schema
from engine.core.definition.usage import Usage
from engine.core.errors import InvalidInput, ToolError
from engine.core.values import JsonObject, encode_object, load
from engine.net.failures import excerpt, refused
from engine.throttling.hosts import parallel_requests
from engine.tools._chat import complete
from engine.tools._chat_files import ChatFiles
from engine.tools._completion import Completion
from engine.tools._confidence import from_agreement, from_logprobs
from engine.tools._conversations import chat_of, tools_of
from engine.tools._providers import GOOD_ENDINGS, can_be_strict

_FENCE = re.compile(r"\A```(?:json)?|```\Z")
_FENCE_LINE = re.compile(r"^```(?:json)?[ \t\r]*$", re.MULTILINE)


async def call(
    input_data: JsonObject, context: ExecutionContext, examples: list[JsonObject], files: ChatFiles | None
) -> JsonObject:
    config = context.config
    reply, answer, measures = await ask(
        input_data, config, examples, tools_of(input_data, config), on_usage=context.on_usage, files=files
    )
    return (answer if "schema" in config else {"text": reply.text, "message": reply.message}) | measures


async def ask(
    input_data: JsonObject,
    config: JsonObject,
    examples: list[JsonObject],
    tools: list[JsonObject],
    *,
    on_usage: Callable[[Usage], None],
    is_turn: bool = False,
    files: ChatFiles | None = None,
) -> tuple[Completion, JsonObject, JsonObject]:
    """The model's reply, the answer in it, and the output fields that measure it.

    In an agent's turn, a reply with tool calls is not the answer yet, so it is neither checked nor measured.
    """
    schema = Schema(config["schema"]) if "schema" in config else None
    wanted = config.get("confidence", "auto" if schema else "none")
    body, options = _body(input_data, config, examples, tools), _options(config, bool(tools))
    scored = {"logprobs": True} if wanted in ("auto", "logprobs") else {}
    first = await complete(config, body, options | scored, files, on_usage)
    if is_turn and first.tool_calls:
        schema, wanted = None, "none"
    answer = _answer(first, schema)

    completions, method, scores = [first], "none", None
    if wanted in ("auto", "logprobs") and not first.tool_calls:
        text = _unfenced(first.text) if schema else first.text
        method, scores = "logprobs", from_logprobs(text, first.tokens, structured=bool(schema))
    if scores is None and wanted in ("auto", "agreement"):
        completions += await _samples(config, body, options, files, on_usage)
        others = [_answer_or_nothing(each, schema) for each in completions[1:]]
        method, scores = "agreement", from_agreement(answer, others)
    counted = config.get("confidence_fields")
    scores = {
        name: round(score, 6) for name, score in (scores or {}).items() if not counted or name in counted
    }

    return (
        first,
        answer,
        {
            "confidence": min(scores.values(), default=None),
            "confidence_method": method if scores else "none",
            "confidence_by_field": scores,
            "usage": _usage(completions),
        },
    )


def _body(
    input_data: JsonObject, config: JsonObject, examples: list[JsonObject], tools: list[JsonObject]
) -> JsonObject:
    """What the flow's author asked for. If the server refuses any of it, the step fails."""
    if not messages_of(input_data):
        raise refused("There is nothing to ask. Give `prompt` or `messages` in the node's input.")
    body: JsonObject = {"temperature": config["temperature"]} if config.get("temperature") else {}
    if tools:
        body["tools"] = tools
        if "tool_choice" in config:
            body["tool_choice"] = config["tool_choice"]
    return {**body, **config.get("extra", {}), "messages": chat_of(input_data, config, examples)}


def _options(config: JsonObject, offers_tools: bool) -> JsonObject:
    """The parameters that may be renamed or left out for a server that refuses them."""
    extra = config.get("extra", {})
    options: JsonObject = {"temperature": 0} if config.get("temperature", 0) == 0 else {}
    if "max_tokens" in config and "max_completion_tokens" not in extra:
        options["max_tokens"] = config["max_tokens"]
    # Many servers enforce `response_format` on every reply, which would keep the model from calling a tool.
    if "schema" in config and not offers_tools:
        shape = {"name": "answer", "schema": config["schema"], "strict": can_be_strict(config["schema"])}
        options["response_format"] = {"type": "json_schema", "json_schema": shape}
    return {key: value for key, value in options.items() if key not in extra}


async def _samples(
    config: JsonObject,
    body: JsonObject,
    options: JsonObject,
    files: ChatFiles | None,
    on_usage: Callable[[Usage], None],
) -> list[Completion]:
    """Asks for further answers, with one request each because many servers ignore `n`.

    The first request's seed and temperature are not reused, since all the answers would then agree.
    """
    body = {key: value for key, value in body.items() if key not in ("seed", "random_seed", "temperature")}
    options, count = options | {"temperature": 1}, config.get("samples", 5) - 1

    async def sample(places: asyncio.Semaphore) -> Completion:
        async with places:
            return await complete(config, body, options, files, on_usage)

    try:
        with parallel_requests(count) as at_once:
            places = asyncio.Semaphore(at_once)
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(sample(places)) for _ in range(count)]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


def _answer(completion: Completion, schema: Schema | None) -> JsonObject:
    if completion.refusal:
        raise refused(f"The model declined: {excerpt(completion.refusal)}", "bad_reply")
    if str(completion.ending).lower() not in GOOD_ENDINGS:
        cause = "`max_tokens` or the model's context" if "length" in str(completion.ending) else "the server"
        message = f"The answer was cut short by {cause} (finish_reason: {excerpt(completion.ending)})"
        raise ToolError(f"{message}: {excerpt(completion.text.encode())}", kind="bad_reply")
    if completion.reasoned and not (completion.text or completion.tool_calls):
        raise ToolError("The model gave its reasoning, but no answer.", kind="bad_reply")
    if schema is None:
        calls = [each["function"] for each in completion.tool_calls]
        return {"tool_calls": calls} if calls else {"text": completion.text}
    try:
        answer: JsonObject = load(_unfenced(completion.text))
        encode_object(answer)
        schema.check(answer)
    except (ValueError, RecursionError, InvalidInput) as error:
        message = f"The answer does not fit the schema: {excerpt(error)}\nIt was: {excerpt(completion.text)}"
        raise ToolError(message, kind="bad_reply") from None
    return answer


def _answer_or_nothing(completion: Completion, schema: Schema | None) -> JsonObject:
    try:
        return _answer(completion, schema)
    except ToolError:
        return {}


def _unfenced(text: str) -> str:
    """A model that is not held to the schema may put its JSON in a code block, with words around it."""
    parts = _FENCE_LINE.split(text)
    return (parts[1] if len(parts) == 3 else _FENCE.sub("", text)).strip()


def _usage(completions: list[Completion]) -> JsonObject:
    prompt = sum(each.usage.prompt_tokens for each in completions)
    answer = sum(each.usage.completion_tokens for each in completions)
    return {"prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer}
