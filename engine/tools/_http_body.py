"""What the `http` tool sends: JSON, text, a form, or attachments."""

from collections.abc import AsyncIterator, Generator
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import httpx

from engine.core.attachments import OpenAttachment
from engine.core.definition.context import ExecutionContext
from engine.core.values import JsonObject, digest, dump
from engine.net.failures import refused
from engine.net.upload import Upload, chunks_of
from engine.tools._attachments import TotalLimit, open_all


class Body(NamedTuple):
    content: bytes | Upload | None = None
    type: str | None = None
    is_multipart: bool = False
    """If so, no header may replace its type, which names the boundary between the parts."""


@asynccontextmanager
async def body_of(input_data: JsonObject, context: ExecutionContext) -> AsyncIterator[Body]:
    match _given(input_data, context.config.get("method", "GET")):
        case None:
            yield Body()
        case "json":
            yield Body(dump(input_data["json"]).encode(), "application/json")
        case "body" if isinstance(input_data["body"], str):
            yield Body(input_data["body"].encode(), "text/plain; charset=utf-8")
        case "body":
            async with open_all(context, [input_data["body"]], "body", TotalLimit.usual()) as (file,):
                yield Body(Upload(file.size, partial(chunks_of, file.path)), file.type)
        case _:
            async with _form(input_data["form"], context) as body:
                yield body


def _given(input_data: JsonObject, method: str) -> str | None:
    given = [key for key in ("json", "form", "body") if key in input_data]
    if given and method in ("GET", "HEAD"):
        raise refused(
            f"A {method} request has no body, but the input has `{given[0]}`. Set the config's `method`, "
            "or give the node an `input` without it."
        )
    if len(given) > 1:
        raise refused("Give only one of `json`, `form` and `body`.")
    return given[0] if given else None


@asynccontextmanager
async def _form(form: JsonObject, context: ExecutionContext) -> AsyncIterator[Body]:
    pairs: list[tuple[str, Any]] = [
        (name, each)
        for name, value in form.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None
    ]
    fields = httpx.QueryParams([pair for pair in pairs if not isinstance(pair[1], dict)])
    if not (attached := [pair for pair in pairs if isinstance(pair[1], dict)]):
        yield Body(str(fields).encode(), "application/x-www-form-urlencoded")
        return
    names, references = zip(*attached, strict=True)
    # A retry must send the same bytes, for a server that compares the requests of one idempotency key.
    # Nobody can put this boundary into a field or a file, since it depends on the fields and the files' ids.
    content_type = f"multipart/form-data; boundary={digest([context.idempotency_key, form])[:32]}"
    async with open_all(context, references, "form", TotalLimit.usual()) as files:
        with ExitStack() as stack:
            upload = _multipart(fields, list(zip(names, files, strict=True)), content_type, stack)
            yield Body(upload, content_type, is_multipart=True)


def _multipart(
    fields: httpx.QueryParams, files: list[tuple[str, OpenAttachment]], content_type: str, stack: ExitStack
) -> Upload:
    """httpx only encodes the parts. It rewinds each file whenever the body is read."""
    encoded = httpx.Request(
        "POST",
        "/",
        headers={"Content-Type": content_type},
        data={name: fields.get_list(name) for name in fields},
        files=[
            (name, (each.name, stack.enter_context(each.path.open("rb")), each.type)) for name, each in files
        ],
    )

    def chunks() -> Generator[bytes, None, None]:
        assert isinstance(encoded.stream, httpx.SyncByteStream)
        yield from encoded.stream

    return Upload(int(encoded.headers["Content-Length"]), chunks)
