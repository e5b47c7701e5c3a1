"""Stores a reply to the `http` tool as an attachment."""

import asyncio
import io
import mimetypes
from email.message import Message
from email.utils import collapse_rfc2231_value
from http import HTTPStatus
from typing import IO

from engine.core.definition.context import ExecutionContext
from engine.core.values import JsonObject
from engine.net.client import Request
from engine.net.failures import refused
from engine.net.reply import Reply
from engine.net.upload import CHUNK_BYTES
from engine.tools._attachments import attach_result, not_stored

_WITHOUT_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)


async def attach_reply(request: Request, reply: Reply, context: ExecutionContext) -> JsonObject | None:
    if request.method == "HEAD" or reply.status in _WITHOUT_BODY:
        return None
    assert request.download is not None
    file = io.BytesIO(reply.body) if reply.body else request.download
    # Masking a credential, as in an output, would corrupt the file.
    secrets = request.auth.echoes() if request.auth else []
    holds_secret = await asyncio.to_thread(_holds_any, file, secrets)
    if request.auth and holds_secret:
        error = refused(f"It holds the credential '{request.auth.credential}'.", "bad_reply")
        raise not_stored("its reply", error, once=request.once)
    file.seek(0)
    return await attach_result(context, file, _name_of(reply), once=request.once)


def _holds_any(file: IO[bytes], secrets: list[bytes]) -> bool:
    file.seek(0)
    text = b""
    while secrets and (chunk := file.read(CHUNK_BYTES)):
        text = text[-max(map(len, secrets)) :] + chunk
        if any(each in text for each in secrets):
            return True
    return False


def _name_of(reply: Reply) -> str:
    headers = Message()
    headers["Content-Disposition"] = reply.headers.get("Content-Disposition", "")
    try:
        # Where there are both, the encoded `filename*` comes as a tuple, and the plain one is a fallback.
        given = [v for key, v in headers.get_params([], "Content-Disposition") if key == "filename"]
        names = [collapse_rfc2231_value(each) for each in sorted(given, key=lambda v: isinstance(v, str))]
    except (ValueError, TypeError):
        names = []
    name = next(filter(None, names), "") or reply.url.path.rstrip("/").rpartition("/")[2] or "download"
    return name if "." in name else name + (mimetypes.guess_extension(reply.media_type) or "")
