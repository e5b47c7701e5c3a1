"""An attachment's bytes, and the upload behind the pages' file fields."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine import attachments
from engine.attachments.storage_errors import StorageUnavailable
from engine.core.errors import Forbidden, TooLarge
from engine.web.attachment_bytes import download_response
from engine.web.views.guard import page

_RETRY = {"Retry-After": "1"}


@page
@require_safe
def attachment(request: Any, attachment_id: UUID) -> HttpResponseBase:
    return download_response(request, attachments.readable_attachment(request.user, attachment_id))


@page
@require_POST
def upload(request: Any) -> HttpResponse:
    if len(files := request.FILES.getlist("file")) != 1:
        return JsonResponse({"message": _("Choose one file.")}, status=422)
    try:
        return JsonResponse(attachments.upload(request.user, files[0], files[0].name).reference, status=201)
    except Forbidden as error:
        return JsonResponse({"message": str(error)}, status=403)
    except TooLarge as error:
        return JsonResponse({"message": str(error)}, status=413)
    except StorageUnavailable as error:
        return JsonResponse({"message": str(error)}, status=503, headers=_RETRY)
