"""Where the servers that speak OpenAI's chat API differ: what they refuse, and how they word a reply.

Nothing here goes by a host or a model's name, since gateways hide the first and the second changes monthly.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from engine.core.values import JsonObject

REFUSAL_STATUSES = (400, 403, 422)
"""The statuses with which servers refuse a parameter.

OpenAI refuses `logprobs` with 403; Mistral uses 422.
"""

OUT_OF_CREDIT = b"insufficient_quota"
"""OpenAI sends it with 429, the status of a rate limit, but no wait helps."""

GOOD_ENDINGS = ("stop", "tool_calls", "end_turn", "tool_use", "stop_sequence", "eos", "eos_token")
"""The first two are OpenAI's. Gateways and self-hosted servers pass on the others."""

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
"""The message fields that hold reasoning: DeepSeek's, that of vLLM and Ollama, and OpenRouter's."""

PASSED_BACK = (*REASONING_FIELDS, "extra_content")
"""The fields that a message with tool calls must still have when it is sent again with their results."""

PDF_PART = "pdf_part"
"""An option that is not sent: the type of content part in which a PDF goes. OpenAI's is `file`."""


@dataclass(frozen=True, slots=True)
class Workaround:
    """What to send in place of a parameter, when a server's refusal has these words."""

    parameter: str
    words: str
    replacement: Callable[[Any], JsonObject] = lambda value: {}
    only_value: str | None = None
    """The only value of the parameter that it replaces, if there is one."""

    def fits(self, options: JsonObject, refusal: str) -> bool:
        if self.only_value and options.get(self.parameter) != self.only_value:
            return False
        return self.parameter in options and bool(re.search(self.words, refusal, re.IGNORECASE))

    def apply(self, options: JsonObject) -> JsonObject:
        rest = {key: value for key, value in options.items() if key != self.parameter}
        return rest | self.replacement(options[self.parameter]) if self.parameter in options else rest


def _looser_format(refused: JsonObject) -> JsonObject:
    return {"response_format": {"type": "json_object"}} if refused["type"] == "json_schema" else {}


WORKAROUNDS = (
    # Gemini reads a PDF that is sent as an image.
    Workaround(PDF_PART, "invalid content part type: file", lambda _: {PDF_PART: "image_url"}, "file"),
    # Mistral's `file` part takes only the id of an upload. Its refusal lists faults and quotes the part.
    Workaround(PDF_PART, r'(?s)\A(?=.*"loc")(?=.*"file_data")', lambda _: {PDF_PART: "document_url"}, "file"),
    # OpenAI's reasoning models know only the new name. Mistral refuses that one, and Ollama does not list it.
    Workaround(
        "max_tokens",
        r"max_completion_tokens|unsupported parameter\W+max_tokens|max_tokens\W+is not supported",
        lambda most: {"max_completion_tokens": most},
    ),
    # OpenAI's reasoning models, and the newer Claude models.
    Workaround("temperature", "temperature"),
    # OpenAI's reasoning models, Gemini, Mistral and DeepSeek's reasoner.
    Workaround("logprobs", "logprobs"),
    # DeepSeek has only `json_object`, Anthropic only strict schemas, and vLLM lacks some keywords.
    Workaround("response_format", "response.?format|schema|grammar", _looser_format),
)

_STRICT_KEYWORDS = {
    *("type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "definitions"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("pattern", "format", "minLength", "maxLength"),
    *("multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
_STRICT_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def can_be_strict(schema: Any) -> bool:
    """Whether OpenAI takes it as `strict`: only some keywords, and closed objects with no optional field."""
    if not isinstance(schema, dict) or schema.keys() - _STRICT_KEYWORDS:
        return False
    if not schema.keys() & {"type", "enum", "const", "anyOf", "$ref"}:
        return False
    if "format" in schema and schema["format"] not in _STRICT_FORMATS:
        return False
    kinds, fields = schema.get("type", ()), schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(fields)
    if ("object" in kinds and not is_closed) or ("array" in kinds and "items" not in schema):
        return False
    named = fields, schema.get("$defs", {}), schema.get("definitions", {})
    inner = [*(each for group in named for each in group.values()), *schema.get("anyOf", ())]
    return all(map(can_be_strict, [*inner, schema["items"]] if "items" in schema else inner))


_REASONING_MARKS = {
    "<think>": "</think>",  # Qwen and DeepSeek, on a server with no reasoning parser.
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",  # Gemini and Gemma.
    "[THINK]": "[/THINK]",  # Mistral's open models.
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss.
}
_LONE_END = re.compile(r"^</think>|</think>(?=$|\s*[{`])", re.MULTILINE)


def answer_in(message: JsonObject) -> tuple[str, bool]:
    """The message's text without any reasoning, and whether it had some."""
    content, reasoned = message.get("content") or "", any(map(message.get, REASONING_FIELDS))
    if isinstance(content, list):  # Mistral.
        reasoned = reasoned or any(part["type"] == "thinking" for part in content)
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text = content.strip()
    for start, end in _REASONING_MARKS.items():
        if text.startswith(start):
            return text.partition(end)[2].strip(), True
    # Some chat templates put `<think>` in the prompt, so that the reply has only its end. An answer that
    # quotes the tag, as in a JSON string, must stay whole.
    found = None if reasoned or text.startswith(("{", "```")) else _LONE_END.search(text)
    if found and "<think>" not in text[: found.start()]:
        return text[found.end() :].strip(), True
    return text, reasoned
