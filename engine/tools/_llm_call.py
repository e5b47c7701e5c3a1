"""One call of the `llm` tool: ask, hold the answer to its schema, and measure its confidence."""

import asyncio
import re
from itertools import takewhile
from typing import Any

from engine.conversations import instructions_of, messages_of
from engine.core.errors import InvalidInput, ToolError
from engine.core.schemas import Schema
from engine.core.values import JsonObject, encode_object, load
from engine.tools._chat import Completion, complete
from engine.tools._confidence import from_agreement, from_logprobs
from engine.tools._failures import excerpt, refused

_FENCE = re.compile(r"\A```(?:json)?|```\Z")


async def call(input_data: JsonObject, config: JsonObject, examples: list[JsonObject]) -> JsonObject:
    schema = Schema(config["schema"]) if "schema" in config else None
    wanted = config.get("confidence", "auto" if schema else "none")
    body = _body(input_data, config, examples)
    first = await complete(config, body | ({"logprobs": True} if wanted in ("auto", "logprobs") else {}))
    answer = _answer(first, schema)

    completions, method, scores = [first], "none", None
    if wanted in ("auto", "logprobs") and not first.tool_calls:
        text = _unfenced(first.text) if schema else first.text
        method, scores = "logprobs", from_logprobs(text, first.tokens, structured=bool(schema))
    if scores is None and wanted in ("auto", "agreement"):
        completions += await _samples(config, body)
        others = [_answer_or_nothing(each, schema) for each in completions[1:]]
        method, scores = "agreement", from_agreement(answer, others)
    counted = config.get("confidence_fields")
    scores = {
        name: round(score, 6) for name, score in (scores or {}).items() if not counted or name in counted
    }

    return (answer if schema else _message(first)) | {
        "confidence": min(scores.values(), default=None),
        "confidence_method": method if scores else "none",
        "confidence_by_field": scores,
        "usage": _usage(completions),
    }


def _body(input_data: JsonObject, config: JsonObject, examples: list[JsonObject]) -> JsonObject:
    messages = messages_of(input_data)
    if not messages:
        raise refused("There is nothing to ask. Give `prompt` or `messages` in the node's input.")
    opening = list(takewhile(lambda message: message["role"] == "system", messages))
    messages = [*instructions_of(input_data), *opening, *examples, *messages[len(opening) :]]
    options = {"temperature": config.get("temperature", 0), "max_tokens": config.get("max_tokens")}
    if "schema" in config:
        shape = {"name": "answer", "schema": config["schema"], "strict": _is_strict(config["schema"])}
        options["response_format"] = {"type": "json_schema", "json_schema": shape}
    elif tools := config.get("tools") or input_data.get("tools"):
        options |= {"tools": tools, "tool_choice": config.get("tool_choice")}
    given = {key: value for key, value in options.items() if value is not None}
    return {**config.get("extra", {}), **given, "messages": messages}


def _is_strict(schema: Any) -> bool:
    """OpenAI refuses `strict` unless every object is closed and requires all of its fields."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and not (
        schema.get("additionalProperties") is False
        and set(schema.get("required", ())) == set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_strict, schema.values()))


async def _samples(config: JsonObject, body: JsonObject) -> list[Completion]:
    """A request each, as many servers ignore `n`. With the first's seed or temperature, all would agree."""
    varied = {key: value for key, value in body.items() if key != "seed"} | {"temperature": 1}
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(complete(config, varied)) for _ in range(config.get("samples", 5) - 1)]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


def _answer(completion: Completion, schema: Schema | None) -> JsonObject:
    if completion.refusal:
        raise refused(f"The model declined: {excerpt(completion.refusal)}", "bad_reply")
    if completion.cut_short:
        message = "The answer was cut short, by `max_tokens`, the model's context or a content filter"
        raise ToolError(f"{message}: {excerpt(completion.text)}", kind="bad_reply")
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
    return _FENCE.sub("", text).strip()


def _message(completion: Completion) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": completion.text}
    if completion.tool_calls:
        message |= {"content": completion.text or None, "tool_calls": completion.tool_calls}
    return {"text": completion.text, "message": message}


def _usage(completions: list[Completion]) -> JsonObject:
    prompt = sum(each.prompt_tokens for each in completions)
    answer = sum(each.completion_tokens for each in completions)
    return {"prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer}
