"""A chat endpoint's reply, in one shape whichever server gave it."""

from dataclasses import dataclass
from typing import Any

from engine.core.definition.usage import Usage
from engine.core.secrets import redact
from engine.core.values import JsonObject, digest, dump
from engine.tools._providers import PASSED_BACK, answer_in

_ID_LENGTH = 9
"""Mistral takes a call's id only if it is nine letters and digits."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
    """The answer's text, without the model's reasoning."""
    reasoned: bool
    tool_calls: list[JsonObject]
    message: JsonObject
    """The assistant's message, in the form in which the conversation's next request must repeat it."""
    refusal: str
    ending: str | None
    tokens: list[JsonObject]
    """The answer's tokens with their log-probabilities. It is empty if the server gave none."""
    usage: Usage


def read_usage(reply: JsonObject, model: str) -> Usage:
    """The model is named as the request named it, since that is the name that has a price."""
    counts = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
    name = model or redact(reply.get("model"))
    return Usage.of(name, counts.get("prompt_tokens"), counts.get("completion_tokens"))


def read_completion(reply: Any, asked: list[JsonObject], usage: Usage) -> Completion:
    """Raises a built-in exception if the reply has another shape."""
    choice = reply["choices"][0]
    given = choice["message"]
    text, reasoned = answer_in(given)
    calls = _tool_calls(given.get("tool_calls") or [], asked)
    message: JsonObject = {"role": "assistant", "content": text}
    if calls:
        message |= {"content": text or None, "tool_calls": calls}
        message |= {key: given[key] for key in PASSED_BACK if given.get(key) is not None}
    return Completion(
        text=text,
        reasoned=reasoned,
        tool_calls=calls,
        message=message,
        refusal=given.get("refusal") or "",
        # A server that never reports endings leaves the field out. Null is an answer that has not ended.
        ending=choice.get("finish_reason", "stop"),
        tokens=(choice.get("logprobs") or {}).get("content") or [],
        usage=usage,
    )


def _tool_calls(given: list[JsonObject], asked: list[JsonObject]) -> list[JsonObject]:
    """Gives each tool call a unique id, and keeps the fields that its server added, such as a signature."""
    calls: dict[str, JsonObject] = {}
    for index, call in enumerate(given):
        call_id = str(call.get("id") or "")
        if not call_id or call_id in calls:
            call_id = digest([asked, index])[:_ID_LENGTH]
        arguments = call["function"].get("arguments") or "{}"
        function = call["function"] | {
            "name": call["function"]["name"],
            "arguments": arguments if isinstance(arguments, str) else dump(arguments),
        }
        # `index` numbers the pieces of a streamed reply, and is no field of a request.
        added = {key: value for key, value in call.items() if key != "index" and value is not None}
        calls[call_id] = added | {"id": call_id, "type": "function", "function": function}
    return list(calls.values())
