"""A request to an OpenAI-compatible chat endpoint."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from http import HTTPStatus

import httpx
from django.conf import settings
from pydantic_core import to_json

from engine.core.definition.usage import Usage
from engine.core.errors import ToolError
from engine.core.values import JsonObject, digest, load
from engine.net.auth import Auth
from engine.net.client import Request, allow_entry, parse_url, send
from engine.net.failures import excerpt, refused
from engine.net.reply import Reply
from engine.net.upload import Upload
from engine.tools._chat_files import ChatFiles
from engine.tools._completion import Completion, read_completion, read_usage
from engine.tools._endpoint import endpoint_of, operator_settings
from engine.tools._providers import OUT_OF_CREDIT, PDF_PART, REFUSAL_STATUSES, WORKAROUNDS, Workaround

_REMEMBERED_SECONDS = 3600
_BASE64 = re.compile(rb"(?<=base64,)[A-Za-z0-9+/\\]+=*|[A-Za-z0-9+/\\]{100,}=*")


async def complete(
    config: JsonObject,
    body: JsonObject,
    options: JsonObject,
    files: ChatFiles | None,
    on_usage: Callable[[Usage], None],
) -> Completion:
    """Sends `body` unchanged, with `options`. If the server refuses an option, it is replaced or left out."""
    setup = digest([config, *operator_settings(config)])
    remembered = _workarounds_for(setup, int(time.monotonic() // _REMEMBERED_SECONDS))
    used = list(remembered)
    if files and files.has_pdf:
        options = options | {PDF_PART: "file"}
    for each in used:
        options = each.apply(options)
    while (reply := await _send(config, options | body, files)).status >= HTTPStatus.BAD_REQUEST:
        used.append(_workaround(reply, options))
        options = used[-1].apply(options)
    remembered[:] = used
    try:
        answer = load(reply.body.decode())
        on_usage(usage := read_usage(answer, _model_of(config)))  # Even an unusable answer is paid for.
        return read_completion(answer, body["messages"], usage)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        message = f"{reply.url.host} did not answer with a chat completion: {excerpt(reply.body)}"
        raise ToolError(message, kind="bad_reply") from None


def _model_of(config: JsonObject) -> str:
    model: str = config.get("model", settings.TOOLSNODE_LLM_MODEL)
    return model


async def _send(config: JsonObject, body: JsonObject, files: ChatFiles | None) -> Reply:
    if model := _model_of(config):
        body = {"model": model} | body
    if files is None:
        return await send(_request(config, to_json(body)))
    pdf_part = body.pop(PDF_PART, "file")
    request = _request(config, files.request_body(body, pdf_part))
    # A refusal may quote the whole request. The files' bytes must not get into the step's error.
    reply = await send(replace(request, accept=range(400, 600), may_cut_refusal=True))
    if reply.status < HTTPStatus.BAD_REQUEST:
        return reply
    return replace(reply, body=_BASE64.sub(b"[base64]", reply.body))


@lru_cache(1024)
def _workarounds_for(setup: str, period: int) -> list[Workaround]:
    """Returns the cached list of workarounds for this setup, which spares later steps the refusals."""
    return []


def _workaround(reply: Reply, options: JsonObject) -> Workaround:
    """Returns the workaround for this refusal, or raises the reply's error if there is none."""
    error = reply.failure(once=False)
    if OUT_OF_CREDIT in reply.body:
        raise refused(str(error), error.kind)
    if reply.status in REFUSAL_STATUSES and not error.retryable:
        for each in WORKAROUNDS:
            if each.fits(options, reply.body.decode(errors="replace")):
                return each
    raise error


@lru_cache(256)
def _chat_url(base: str) -> httpx.URL:
    url = parse_url(base)
    return url.copy_with(path=f"{url.path.rstrip('/')}/chat/completions")


def _request(config: JsonObject, body: bytes | Upload) -> Request:
    """Builds the request. An endpoint that the operator named is allowed even if its address is private."""
    base, name = endpoint_of(config)
    url = _chat_url(base)
    header = config.get("auth_header", "")
    style = "header" if header else "bearer"
    return Request(
        method="POST",
        url=url,
        headers={"Content-Type": "application/json"},
        body=body,
        auth=Auth(credential=name, style=style, name=header, host_is_fixed=True) if name else None,
        accept=(*REFUSAL_STATUSES, HTTPStatus.TOO_MANY_REQUESTS),
        follow_redirects=False,
        shares_connection=True,
        also_allow=[] if "base_url" in config else [allow_entry(url)],
    )
