"""A guest's pages. The token in the address is all that lets anybody in: they use no session and no user."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_safe

from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound
from engine.web.attachment_bytes import download_response
from engine.web.rendering.files import files_served_by
from review.guests.links import Ending, LinkEnded, decide_by_link, task_of
from review.web.forms.controls import draw
from review.web.guests.question import Question

_STATUS = {Ending.UNKNOWN: 404, Ending.ANSWERED: 409, Ending.EXPIRED: 410, Ending.CLOSED: 410}


def _guest_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            response = view(request, **kwargs)
        except (LinkEnded, NotFound) as error:
            ending = error.ending if isinstance(error, LinkEnded) else Ending.UNKNOWN
            response = render(request, "guests/ended.html", {"ending": ending}, status=_STATUS[ending])
        # With `no-referrer`, a browser would send `Origin: null`, and the language switch would be refused.
        response["Referrer-Policy"] = "strict-origin"
        response["X-Robots-Tag"] = "noindex, nofollow"
        return response

    # Another site cannot forge a request without the token, and a mail app's browser may keep no cookies.
    return csrf_exempt(never_cache(guarded))


@_guest_page
@require_http_methods(["GET", "HEAD", "POST"])
def answer(request: HttpRequest, token: str) -> HttpResponse:
    question = Question(task_of(token))
    if request.method == "POST" and _decide(request, token, question):
        return render(request, "guests/ended.html", {"ending": "finished"})
    context = {
        "question": question,
        "form": draw(question.editor),
        "comment": request.POST.get("comment", ""),
    }
    with files_served_by(lambda id: reverse("guests:attachment", args=[token, id])):
        return render(request, "guests/answer.html", context, status=422 if question.editor.faults else 200)


@_guest_page
@require_safe
def attachment(request: Any, token: str, attachment_id: UUID) -> HttpResponseBase:
    request.check_link_again = lambda: task_of(token)  # Called for each piece of a long download.
    return download_response(request, Question(task_of(token)).attachment(attachment_id))


def _decide(request: HttpRequest, token: str, question: Question) -> bool:
    """Whether the task is decided. If it is not, the form has the reason."""
    if not (given := question.answer(request.POST.dict())):
        return False
    try:
        decide_by_link(token, given)
    except InvalidInput as error:
        question.editor.refuse(error.faults)
        return False
    except (Conflict, Forbidden):  # Their messages name other steps and people.
        why = _("This answer cannot be given through your link. Ask whoever sent it to you.")
        question.editor.refuse([Fault((), why)])
        return False
    return True
