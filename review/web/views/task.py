"""Showing a task, and going from one to the next."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine.actors import Actor
from engine.core.errors import InvalidInput, NotFound
from engine.core.states import Action
from engine.core.values import JsonObject
from engine.runtime import clock
from engine.web.views.guard import page
from review.models import Decision, DecisionState, Task
from review.tasks import access, claims
from review.tasks.quorum import visible_answers
from review.web.forms.controls import EditorForm, draw
from review.web.next_documents import next_documents
from review.web.serializing import tasks_json
from review.web.task_detail import TaskDetail
from review.web.views.review_session import ReviewSession, filters_in, task_ids


@require_safe
@page
def task(request: HttpRequest, task_id: int) -> HttpResponse:
    found = access.readable_task(request.user, task_id)
    # The task's link may be older than its move to another queue.
    review_session = ReviewSession(
        found.queue_id if request.GET.get("queue") else "", (), filters_in(request.GET)
    )
    return render(request, "review/task.html", _context(request, found, review_session))


@require_safe
@page
def task_json(request: HttpRequest, task_id: int) -> HttpResponse:
    [shown] = tasks_json([access.readable_task(request.user, task_id)], request.user)
    return JsonResponse(shown, json_dumps_params={"indent": 2})


@require_POST
@page
def next_task(request: HttpRequest) -> HttpResponse:
    return advance(request, ReviewSession.of(request.POST))


@require_POST
@page
def skip(request: HttpRequest, task_id: int) -> HttpResponse:
    with suppress(NotFound):  # A task that has left the person's queues must not keep them from the next.
        claims.release(task_id, request.user)
    review_session = ReviewSession.of(request.POST)
    return advance(
        request, replace(review_session, skipped=(*review_session.skipped, *task_ids([str(task_id)])))
    )


@require_POST
@page
def claim(request: HttpRequest, task_id: int) -> HttpResponse:
    return HttpResponse(status=204 if claims.claim(task_id, request.user) else 409)


@require_POST
@page
def release(request: HttpRequest, task_id: int) -> HttpResponse:
    claims.release(task_id, request.user)
    return HttpResponse(status=204)


def advance(
    request: HttpRequest, review_session: ReviewSession, decided: Decision | None = None
) -> HttpResponse:
    """Claims the next task, and answers with it."""
    try:
        found = claims.claim_next(
            request.user,
            queue=review_session.queue,
            skip=review_session.skipped,
            filters=review_session.filters,
        )
    except InvalidInput as error:
        raise NotFound(str(error)) from None
    return present(request, found, review_session, decided=decided)


def present(
    request: HttpRequest,
    found: Task | None,
    review_session: ReviewSession,
    *,
    decided: Decision | None = None,
    undone: Decision | None = None,
) -> HttpResponse:
    """The task, or the end of the review session: in place for htmx, and otherwise by a redirect."""
    url = (found.get_absolute_url() if found else reverse("review:inbox")) + review_session.query
    if "HX-Request" not in request.headers:
        if not found:
            messages.info(request, _why_none(review_session))
        return redirect(url)
    context = (
        _context(request, found, review_session, undone) if found else {"review_session": review_session}
    )
    template = "review/task/_next.html" if found else "review/task/_done.html"
    response = render(request, template, context | {"decided": decided})
    response["HX-Replace-Url"] = url
    return response


def _why_none(review_session: ReviewSession) -> str:
    if review_session.filters.query:
        return _("No task that matches these filters is free for you right now. Clear them to see the rest.")
    return _("No task is free for you right now. Any that are listed are held by others, or wait for others.")


def _context(
    request: HttpRequest, found: Task, review_session: ReviewSession, undone: Decision | None = None
) -> dict[str, Any]:
    user = request.user
    detail = TaskDetail(found, user)
    works_here = found.is_open and access.includes(access.decidable_queues(user), found.queue_id)
    exclusion = claims.exclusion(found, user) if works_here else ""
    may_decide = works_here and not exclusion
    may_edit_input = may_decide and not found.is_approval and detail.may_edit_input
    if may_decide and not undone:
        undone = _last_undone(found, user)
    action = undone.action if undone else None
    edit = undone.final if undone and action == Action.EDIT else None
    retry_input = undone.input if undone and action == Action.RETRY else None
    return {
        "task": found,
        "detail": detail,
        "review_session": review_session,
        "shown_at": clock.now(),
        "claim_seconds": settings.TOOLSNODE_CLAIM_SECONDS,
        "exclusion": exclusion,
        "may_only_decline": bool(exclusion) and claims.may_decline(found, user),
        "answers": visible_answers(found, user),
        "undone": undone,
        "next_documents": next_documents(found, user, review_session)
        if works_here and detail.documents
        else [],
        **(_forms("answer_form", detail, detail.part, edit) if may_decide else {}),
        **(_forms("retry_form", detail, "input", retry_input) if may_edit_input else {}),
    }


def _last_undone(found: Task, user: Actor) -> Decision | None:
    """The answer that the person took back, from which their forms start."""
    if not found.queue.undo_seconds:
        return None
    return found.decisions.filter(user=user.pk, state=DecisionState.UNDONE).last()


def _forms(name: str, detail: TaskDetail, part: str, edited: JsonObject | None) -> dict[str, EditorForm]:
    """The form, and if it starts from an edit, also the form of the proposal."""
    original = draw(detail.editor(part))
    if edited is None:
        return {name: original}
    editor = detail.editor(part)
    editor.value = edited
    return {name: draw(editor), f"original_{name}": original}
