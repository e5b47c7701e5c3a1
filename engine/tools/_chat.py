"""A request to an OpenAI-compatible chat endpoint."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings

from engine.core.errors import ToolError
from engine.core.values import JsonObject, dump, load
from engine.tools._auth import Auth, port_of
from engine.tools._client import Request, parse_url, send
from engine.tools._endpoint import endpoint_of
from engine.tools._failures import excerpt


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
    tool_calls: list[JsonObject]
    refusal: str
    cut_short: bool
    tokens: list[JsonObject]
    """With their log-probabilities. Empty if the server gave none."""
    prompt_tokens: int
    completion_tokens: int


async def complete(config: JsonObject, body: JsonObject) -> Completion:
    try:
        reply = await send(_request(config, body))
    except ToolError as error:
        # Some models refuse the very question, and their confidence must come from samples.
        if body.get("logprobs") and error.retryable is False and "logprobs" in str(error).lower():
            return await complete(config, {key: value for key, value in body.items() if key != "logprobs"})
        raise
    try:
        return _completion(load(reply.body.decode()))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        message = f"{reply.url.host} did not answer with a chat completion: {excerpt(reply.body)}"
        raise ToolError(message, kind="bad_reply") from None


def _request(config: JsonObject, body: JsonObject) -> Request:
    """The operator's own endpoint may be private."""
    is_default = "base_url" not in config
    base, name = endpoint_of(config)
    url = parse_url(base)
    model = config.get("model", settings.TOOLSNODE_LLM_MODEL)
    header = config.get("auth_header", "")
    style = "header" if header else "bearer"
    host = url.raw_host.decode()
    return Request(
        method="POST",
        url=url.copy_with(path=f"{url.path.rstrip('/')}/chat/completions"),
        headers={"Content-Type": "application/json"},
        body=dump(({"model": model} if model else {}) | body).encode(),
        auth=Auth(credential=name, style=style, name=header, host_is_fixed=True) if name else None,
        follow_redirects=False,
        also_allow=[f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}"]
        if is_default
        else [],
    )


def _completion(reply: Any) -> Completion:
    choice, usage = reply["choices"][0], reply.get("usage") or {}
    message = choice["message"]
    calls = [
        {
            "id": each["id"],
            "type": "function",
            "function": {key: each["function"][key] for key in ("name", "arguments")},
        }
        for each in message.get("tool_calls") or ()
    ]
    return Completion(
        text=(message.get("content") or "").strip(),
        tool_calls=calls,
        refusal=message.get("refusal") or "",
        cut_short=choice.get("finish_reason") in ("length", "content_filter"),
        tokens=(choice.get("logprobs") or {}).get("content") or [],
        prompt_tokens=int(usage.get("prompt_tokens") or 0),
        completion_tokens=int(usage.get("completion_tokens") or 0),
    )
