"""Every refusal answers `{"detail": ...}`: a sentence, or for 413 and 422 a list of faults."""

import logging
from typing import Any

from django.core.exceptions import PermissionDenied, RequestDataTooBig, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from engine.attachments.storage_errors import MissingBytes, StorageUnavailable
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound, TooLarge, ToolsNodeError
from engine.core.limits import LIMITS
from engine.runtime.database_errors import DATABASE_OUTAGE
from toolsnode_site.web.api.bodies import body_too_large

logger = logging.getLogger(__name__)

_STATUSES = {Forbidden: 403, NotFound: 404, MissingBytes: 404, Conflict: 409}


def install(api: NinjaAPI) -> None:
    for kind in (Exception, Http404, HttpError, ValidationError):
        api.add_exception_handler(kind, answer)


def answer(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case InvalidInput():
            return refusal(413 if isinstance(error, TooLarge) else 422, [_shown(f) for f in error.faults])
        case StorageUnavailable():
            return refusal(503, str(error), {"Retry-After": "1"})
        case ToolsNodeError():
            return refusal(next((s for k, s in _STATUSES.items() if isinstance(error, k)), 400), str(error))
        case ValidationError():
            return answer(request, InvalidInput(*map(_fault, error.errors)))
        case AuthenticationError():
            detail = "Send a valid token as 'Authorization: Bearer TOKEN'."
            return refusal(401, detail, {"WWW-Authenticate": "Bearer"})
        case HttpError(__cause__=InvalidInput() | RequestDataTooBig()):
            # Ninja wraps whatever the parser raises.
            return answer(request, error.__cause__)
        case HttpError():
            return refusal(error.status_code, str(error))
        case RequestDataTooBig():
            return answer(request, body_too_large())
        case RecursionError():
            message = f"It is nested deeper than {LIMITS.describe('max_nesting')}."
            return answer(request, InvalidInput(Fault((), message)))
        case Http404():
            return refusal(404, "Not found.")
        case PermissionDenied():
            return refusal(403, "Your role may not do this.")
        case SuspiciousOperation() | MultiPartParserError():
            return refusal(400, str(error))
        case _ if isinstance(error, DATABASE_OUTAGE):
            logger.error("The database failed during %s %s: %s", request.method, request.path, error)
            return refusal(503, "The database is not available. Try again.", {"Retry-After": "1"})
    logger.error("%s %s failed", request.method, request.path, exc_info=error)
    return refusal(500, "The server failed. Its log has the cause.")


def refusal(status: int, detail: object, headers: dict[str, str] | None = None) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status, headers=headers)


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return refusal(404, f"There is no route {request.path}. /api/v1/docs lists them.")


def _shown(fault: Fault) -> dict[str, Any]:
    return {"path": fault.place, "message": fault.message, **({"line": fault.line} if fault.line else {})}


def _fault(error: dict[str, Any]) -> Fault:
    source, *path = error["loc"]
    # Within a body, the first name is that of the view's parameter, which the caller never sees.
    return Fault(tuple(path[1:] if source == "body" else path), error["msg"].removesuffix(".") + ".")
