"""A document's pages: their sizes, their pictures and their lines."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.core.cache import cache
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.views.decorators.http import require_safe

from engine.attachments import readable_attachment
from engine.attachments.storage_errors import MissingBytes, StorageUnavailable
from engine.core.errors import NotFound
from engine.documents.errors import Abandoned, DocumentError
from engine.documents.pool import VIEWING, Caller
from engine.documents.stored import StoredDocument, release_connection
from engine.web.views.guard import page

_WAIT_SECONDS = 20
_REFUSAL_SECONDS = 60
_KEPT_BY_BROWSER = "private, max-age=3600"


def _of_document(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponseBase]:
    """Gives the view a document that the user may read, and lets the browser keep what it returns."""

    @page
    @require_safe
    def guarded(request: Any, attachment_id: UUID, **place: int) -> HttpResponse:
        attachment = readable_attachment(request.user, attachment_id)
        # A file that hangs or crashes its reader must not take another process at each visit to the inbox.
        key = f"document-refusal:{request.path}"
        if refusal := cache.get(key):
            return JsonResponse({"message": refusal}, status=422)
        caller = Caller(
            share=f"user {request.user.pk}",
            wait_until=time.monotonic() + _WAIT_SECONDS,
            before_wait=release_connection,
        )
        try:
            with StoredDocument(attachment, caller, VIEWING) as document:
                if place and not 1 <= place["number"] <= len(document.sizes):
                    raise NotFound(f"The file '{attachment.name}' has no page {place['number']}.")
                return view(document, **place)
        except DocumentError as error:
            cache.set(key, str(error), _REFUSAL_SECONDS)
            return JsonResponse({"message": str(error)}, status=422)
        except (MissingBytes, NotFound) as error:
            return JsonResponse({"message": str(error)}, status=404)
        except (Abandoned, StorageUnavailable) as error:
            return JsonResponse({"message": str(error)}, status=503, headers={"Retry-After": "5"})

    @wraps(view)
    def cacheable(request: Any, **arguments: Any) -> HttpResponseBase:
        response = guarded(request, **arguments)
        if response.status_code == 200:  # `page` forbids all caching, but an attachment never changes.
            response["Cache-Control"] = _KEPT_BY_BROWSER
            del response["Expires"]
        return response

    return cacheable


@_of_document
def pages(document: StoredDocument) -> HttpResponse:
    return JsonResponse({"pages": [{"width": width, "height": height} for width, height in document.sizes]})


@_of_document
def picture(document: StoredDocument, number: int) -> HttpResponse:
    return HttpResponse(document.picture(number), "image/jpeg")


@_of_document
def lines(document: StoredDocument, number: int) -> HttpResponse:
    return JsonResponse(
        {"lines": [{"text": line.text, "box": line.box} for line in document.page(number).lines]}
    )


@_of_document
def thumbnail(document: StoredDocument) -> HttpResponse:
    return HttpResponse(document.thumbnail(), "image/jpeg")
