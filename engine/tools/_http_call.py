"""One call of the `http` tool: from its input to a request, and from the reply to its output."""

import base64
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from http import HTTPStatus
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import quote, unquote

import httpx
import webencodings

from engine.core.definition.context import ExecutionContext
from engine.core.errors import InvalidInput, OutcomeUnknown
from engine.core.values import JsonObject, encode, load
from engine.credentials import is_set
from engine.net.auth import Auth
from engine.net.base_address import BaseAddress, base_address
from engine.net.client import Request, allow_entry, parse_url, send
from engine.net.failures import excerpt, maybe_done, refused
from engine.net.query_string import with_parameters
from engine.net.reply import Reply
from engine.tools._http_body import Body, body_of
from engine.tools._http_download import attach_reply


async def call(input_data: JsonObject, context: ExecutionContext, *, once: bool) -> JsonObject:
    async with body_of(input_data, context) as body:
        with _download(context.config) as file:
            request = _request(input_data, context, body, file, once=once)
            return await _output(request, await send(request), context)


async def call_idempotent(input_data: JsonObject, context: ExecutionContext) -> JsonObject:
    """Makes a POST or PATCH whose server ignores repeats, so an unknown outcome is safe to retry."""
    async with body_of(input_data, context) as body:
        with _download(context.config) as file:
            return await _send_idempotent(_request(input_data, context, body, file, once=True), context)


def _download(config: JsonObject) -> AbstractContextManager[IO[bytes] | None]:
    return TemporaryFile() if config.get("response") == "attachment" else nullcontext()


async def _send_idempotent(request: Request, context: ExecutionContext) -> JsonObject:
    try:
        reply = await send(replace(request, accept=(*request.accept, HTTPStatus.CONFLICT)))
        # 409 is how a server says that it is still working on this key. Even the first attempt can meet it,
        # since one that was lost with its worker is not counted.
        if reply.status == HTTPStatus.CONFLICT and reply.status not in request.accept:
            said = str(reply.failure(once=True)).rstrip(".")
            message = f"{said}. An earlier attempt may still be under way"
            raise maybe_done(message, once=True, retry_after=reply.retry_after())
        return await _output(request, reply, context)
    except OutcomeUnknown as error:
        repeatable = OutcomeUnknown(str(error), safe_to_repeat=True)
        repeatable.retry_after = error.retry_after
        raise repeatable from None


def _request(
    input_data: JsonObject, context: ExecutionContext, body: Body, download: IO[bytes] | None, *, once: bool
) -> Request:
    config = context.config
    method = config.get("method", "GET")
    own = {"Content-Type": body.type} if body.type else {}
    fixed = dict(own) if body.is_multipart else {}
    if method not in ("GET", "HEAD"):
        own["Idempotency-Key"] = context.idempotency_key
    layers = (own, input_data.get("headers", {}), config.get("headers", {}), fixed)
    base = base_address(config["connection"]) if "connection" in config else None
    return Request(
        method=method,
        url=_url(input_data, config, base),
        headers={key.lower(): value for layer in layers for key, value in layer.items()},
        body=body.content,
        download=download,
        auth=_auth(config),
        once=once,
        accept=config.get("accept_status", ()),
        follow_redirects=config.get("follow_redirects", True),
        also_allow=[allow_entry(base.url)] if base else (),
        check_url=base.check if base else None,
    )


def _auth(config: JsonObject) -> Auth | None:
    connection = config.get("connection")
    has_credential = connection and (is_set(connection) or "auth" in config)
    if not (name := connection if has_credential else config.get("credential")):
        return None
    return Auth(
        credential=name,
        style=config.get("auth", "bearer"),
        name=config.get("auth_name", ""),
        host_is_fixed=bool(connection or config.get("url")),
    )


async def _output(request: Request, reply: Reply, context: ExecutionContext) -> JsonObject:
    if request.download:
        content = await attach_reply(request, reply, context)
    else:
        content = _readable_content(request, reply, context.config)
    headers = {key: value for key, value in reply.headers.items() if key != "set-cookie"}
    output = {"status": reply.status, "body": content, "headers": headers, "url": str(reply.url)}
    return request.auth.redact_echo(output) if request.auth else output


def _readable_content(request: Request, reply: Reply, config: JsonObject) -> Any:
    try:
        return _content(reply, config.get("response", "auto"))
    except (ValueError, LookupError, RecursionError, InvalidInput) as error:
        message = (
            f"{reply.url.host} answered {reply.status}, but its reply cannot be read: {excerpt(error)}. "
            "Set `response` to text, base64 or attachment."
        )
        raise (maybe_done(message, once=True) if request.once else refused(message, "bad_reply")) from None


def _url(input_data: JsonObject, config: JsonObject, base: BaseAddress | None) -> httpx.URL:
    text = config.get("url", input_data.get("url")) or ""
    if not (text or base):
        raise refused("There is no address. Give `url` in the node's config or in its input.")
    url = base.join(text) if base else parse_url(text)
    if not config.get("url") and _has_parent_segment(unquote(re.split("[?#]", text)[0])):
        raise refused("A `url` from the input may not have '..' in its path.")
    try:
        if segments := [str(each) for each in input_data.get("path", ())]:
            if any(each in ("", ".") or _has_parent_segment(each) for each in segments):
                raise refused("A part of `path` may not be empty or '.', nor lead upwards with '..'.")
            start = url.raw_path.decode().partition("?")[0].rstrip("/")
            url = url.copy_with(path="/".join([start, *(quote(each, safe="") for each in segments)]))
        if added := _without_nulls(input_data.get("query", {})):
            if fixed := sorted(added.keys() & url.params.keys()):
                raise refused(f"The address already has the query parameter '{fixed[0]}'.")
            url = with_parameters(url, added)
    except httpx.InvalidURL as error:
        raise refused(f"The address cannot be built: {error}") from None
    return url


def _has_parent_segment(path: str) -> bool:
    """Escaping the slashes of `a/../b` is not enough, since proxies such as nginx decode them again."""
    return ".." in re.split(r"[/\\]", path)


def _without_nulls(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}


def _content(reply: Reply, wanted: str) -> Any:
    if wanted == "base64":
        return base64.b64encode(reply.body).decode()
    # Without a known charset the reply may be no text at all, so a bad byte is an error.
    label = reply.charset or ""
    encoding = webencodings.lookup(label) or webencodings.lookup(label.replace("-", ""))  # As in `latin-1`.
    text, _ = webencodings.decode(reply.body, encoding or "utf-8", "replace" if encoding else "strict")
    if wanted == "text" or (wanted == "auto" and not reply.media_type.endswith(("/json", "+json"))):
        return text
    value = load(text) if text.strip() else None
    encode(value, "body")
    return value
