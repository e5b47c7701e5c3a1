"""Showing a task, and going from one to the next."""

from dataclasses import dataclass, replace
from typing import Any, Self

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST, require_safe

from engine.core.errors import InvalidInput, NotFound
from engine.views.guard import page
from review import access, claims
from review.focus import Focus
from review.forms.controls import draw
from review.models import Task
from review.serializing import tasks_json

_MOST_SKIPS = 500


@dataclass(frozen=True)
class Sitting:
    """Where a reviewer's next task comes from. The page carries it from one request to the next."""

    queue: str
    skipped: tuple[int, ...]

    @classmethod
    def of(cls, sent: QueryDict) -> Self:
        ids = [int(each) for each in sent.get("skipped", "").split() if each.isdecimal() and len(each) < 19]
        return cls(sent.get("queue", ""), tuple(ids[-_MOST_SKIPS:]))

    @property
    def query(self) -> str:
        return f"?{urlencode({'queue': self.queue})}" if self.queue else ""


@require_safe
@page
def task(request: HttpRequest, task_id: int) -> HttpResponse:
    found = access.readable_task(request.user, task_id)
    # The task's link may be older than its move to another queue.
    sitting = Sitting(found.queue_id if request.GET.get("queue") else "", ())
    return render(request, "review/task.html", _context(request, found, sitting))


@require_safe
@page
def task_json(request: HttpRequest, task_id: int) -> HttpResponse:
    [shown] = tasks_json([access.readable_task(request.user, task_id)])
    return JsonResponse(shown, json_dumps_params={"indent": 2})


@require_POST
@page
def next_task(request: HttpRequest) -> HttpResponse:
    return advance(request, Sitting.of(request.POST))


@require_POST
@page
def skip(request: HttpRequest, task_id: int) -> HttpResponse:
    claims.release(task_id, request.user)
    sitting = Sitting.of(request.POST)
    return advance(request, replace(sitting, skipped=(*sitting.skipped, task_id)))


@require_POST
@page
def claim(request: HttpRequest, task_id: int) -> HttpResponse:
    return HttpResponse(status=204 if claims.claim(task_id, request.user) else 409)


@require_POST
@page
def release(request: HttpRequest, task_id: int) -> HttpResponse:
    claims.release(task_id, request.user)
    return HttpResponse(status=204)


def advance(request: HttpRequest, sitting: Sitting, **told: Any) -> HttpResponse:
    """Claims the next task, and answers with it: in place for htmx, and otherwise by a redirect."""
    try:
        found = claims.claim_next(request.user, queue=sitting.queue, skip=sitting.skipped)
    except InvalidInput as error:
        raise NotFound(str(error)) from None
    url = (found.get_absolute_url() if found else reverse("review:inbox")) + sitting.query
    if "HX-Request" not in request.headers:
        return redirect(url)
    if found:
        response = render(request, "review/task/_next.html", _context(request, found, sitting) | told)
    else:
        response = render(request, "review/task/_done.html", {"sitting": sitting, **told})
    response["HX-Replace-Url"] = url
    return response


def _context(request: HttpRequest, found: Task, sitting: Sitting) -> dict[str, Any]:
    focus = Focus(found, request.user)
    may_decide = found.is_open and access.includes(access.decidable_queues(request.user), found.queue_id)
    may_edit_input = may_decide and not found.is_approval and focus.may_edit_input
    return {
        "task": found,
        "focus": focus,
        "sitting": sitting,
        "claim_seconds": settings.TOOLSNODE_CLAIM_SECONDS,
        "answer_form": draw(focus.editor(focus.part)) if may_decide else None,
        "retry_form": draw(focus.editor("input")) if may_edit_input else None,
    }
