"""Stores the images, audio and embedded resources of an MCP result as attachments."""

import base64
import mimetypes
from urllib.parse import unquote, urlsplit

from engine.core.definition.context import ExecutionContext
from engine.core.errors import ToolError
from engine.core.secrets import redact
from engine.core.values import JsonObject
from engine.net.failures import excerpt, refused
from engine.tools._attachments import attach_result, check_count, not_stored


async def with_references(output: JsonObject, context: ExecutionContext, *, once: bool) -> JsonObject:
    """The output with references as its `attachments`. Blocks that only link to a resource become `links`."""
    links = [each for each in output["attachments"] if each["type"] == "resource_link"]
    blocks = [each for each in output["attachments"] if each["type"] != "resource_link"]
    try:
        check_count(len(blocks))
        files = [_file_in(each, number) for number, each in enumerate(blocks, 1)]
    except ToolError as error:
        raise not_stored("its result", error, once=once) from None
    references = [await attach_result(context, data, name, once=once) for data, name in files]
    return output | {"attachments": references, "links": links}


def _file_in(block: JsonObject, number: int) -> tuple[bytes, str]:
    content = block.get("resource", block)
    try:
        name = unquote(urlsplit(content.get("uri", "")).path).rpartition("/")[2]
        if "text" in content:
            data = redact(content["text"]).encode()
        else:
            data = base64.b64decode("".join(content.get("blob", content.get("data")).split()), validate=True)
    except ValueError as error:
        raise refused(f"Its {block['type']} cannot be decoded: {excerpt(error)}", "bad_reply") from None
    extension = mimetypes.guess_extension(content.get("mimeType", "")) or ""
    return data, name or f"{block['type']}-{number}{extension}"
