"""Sends an attachment's bytes, whole or a range of them, so that they cannot run as a page of the site."""

import re

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.http import content_disposition_header

from engine.attachments.storage import read_range
from engine.attachments.storage_errors import MissingBytes, StorageUnavailable
from engine.models import Attachment
from engine.tabular import writing

_TEXT = "text/plain; charset=utf-8"
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")
_INLINE = re.compile(r"image/(png|apng|jpeg|gif|webp|avif|bmp)|(audio|video)/.+")
_DOWNLOAD_POLICY = "sandbox; default-src 'none'; frame-ancestors 'none'"
# Opened by itself, a video is in a page of the browser's own, which must fetch it with the session's cookie.
_INLINE_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; img-src 'self'; media-src 'self'; "
    "style-src 'unsafe-inline'; frame-ancestors 'none'"
)


def download_response(request: HttpRequest, attachment: Attachment) -> HttpResponseBase:
    """`bytes_response` for a browser, which is told of a fault of the storage in plain text."""
    try:
        return bytes_response(request, attachment)
    except MissingBytes as error:
        return HttpResponse(str(error), _TEXT, status=404)
    except StorageUnavailable as error:
        return HttpResponse(str(error), _TEXT, status=503, headers={"Retry-After": "1"})


def bytes_response(request: HttpRequest, attachment: Attachment) -> HttpResponseBase:
    """Check first that the user may read it. Raises the errors of `engine.attachments.storage_errors`."""
    size = attachment.size
    wanted = _wanted_range(request.headers.get("Range", ""), size)
    if wanted is not None and not wanted:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{size}"})
    sent = wanted or range(size)
    pieces = iter(()) if request.method == "HEAD" else read_range(attachment, sent.start, sent.stop)
    response = writing.attachment(request, pieces, attachment.type, attachment.name)
    if wanted:
        response.status_code = 206
        response["Content-Range"] = f"bytes {wanted.start}-{wanted.stop - 1}/{size}"
    if is_inline := _INLINE.fullmatch(attachment.type):
        response["Content-Disposition"] = content_disposition_header(False, attachment.name) or "inline"
    response["Content-Length"] = len(sent)
    response["Accept-Ranges"] = "bytes"
    response["Cache-Control"] = "private, no-store"
    response["Content-Security-Policy"] = _INLINE_POLICY if is_inline else _DOWNLOAD_POLICY
    response["Cross-Origin-Resource-Policy"] = "same-origin"
    response["X-Content-Type-Options"] = "nosniff"
    return response


def _wanted_range(header: str, size: int) -> range | None:
    """Empty if it is past the end. None unless the header is one valid range: RFC 9110 lets it be ignored."""
    if not (match := _RANGE.fullmatch(header.strip())) or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)
