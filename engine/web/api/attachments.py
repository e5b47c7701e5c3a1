"""The API's routes for uploading and downloading attachments."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase
from ninja import File, Router, UploadedFile
from pydantic import BaseModel

from engine import attachments
from engine.core.errors import Fault, InvalidInput
from engine.web.api.answers import answer
from engine.web.attachment_bytes import bytes_response

router = Router(tags=["attachments"])

_BYTES = {"description": "The bytes", "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}


class Reference(BaseModel):
    attachment: UUID
    name: str
    type: str
    size: int


@router.post("/attachments", response={201: Reference})
def upload(request: Any, file: File[UploadedFile]) -> HttpResponse:
    """Stores a file. Put the answer into an input, an edit or an event, or the file will be removed."""
    if len(request.FILES.getlist("file")) > 1:
        raise InvalidInput(Fault(("file",), "Send one file in each request."))
    return answer(attachments.upload(request.auth, file, file.name or "").reference, 201)


@router.get("/attachments/{uuid:attachment_id}", openapi_extra={"responses": {200: _BYTES, 206: _BYTES}})
def download(request: Any, attachment_id: UUID) -> HttpResponseBase:
    """The bytes, or with a `Range` header a part of them."""
    return bytes_response(request, attachments.readable_attachment(request.auth, attachment_id))
