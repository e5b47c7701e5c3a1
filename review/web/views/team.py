"""Undoing, assigning, and deciding in bulk."""

from collections import Counter
from contextlib import suppress

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine.core.errors import Conflict, Fault, InvalidInput, NotFound
from engine.web.views.guard import page
from review.tasks import access, assigning, claims, undoing
from review.tasks.bulk import assign_all, decide_all, selected_tasks
from review.web.views.review_session import ReviewSession, task_ids
from review.web.views.task import present


@require_POST
@page
def undo(request: HttpRequest, task_id: int) -> HttpResponse:
    """`leaving` is the task that had opened in this one's place."""
    try:
        undone = undoing.undo(task_id, request.user)
    except Conflict as error:
        if "HX-Request" not in request.headers:
            messages.error(request, str(error))
            return redirect(reverse("review:task", args=[task_id]) + ReviewSession.of(request.POST).query)
        response = render(request, "review/task/_refusal.html", {"why": str(error)}, status=409)
        response["HX-Retarget"] = "#undo"
        return response
    for other in task_ids(request.POST.get("leaving", "").split()[:1]):
        with suppress(NotFound):  # It may have moved to a queue that is not the person's.
            claims.release(other, request.user)
    task = access.readable_task(request.user, task_id)
    return present(request, task, ReviewSession.of(request.POST), undone=undone)


@require_safe
@page
def assignees(request: HttpRequest, task_id: int) -> HttpResponse:
    assigning.require_assigner(request.user)
    task = access.decidable_task(request.user, task_id, brief=True)
    return render(request, "review/task/_assignees.html", {"task": task, "names": assigning.candidates(task)})


@require_POST
@page
def assign(request: HttpRequest, task_id: int) -> HttpResponse:
    """Without a `user`, it sets the task free."""
    review_session = ReviewSession.of(request.POST)
    from_dialog = "HX-Request" in request.headers
    try:
        if name := request.POST.get("user"):
            assigning.assign(task_id, name, user=request.user)
        else:
            assigning.set_free(task_id, request.user)
    except (Conflict, InvalidInput) as error:
        if from_dialog:
            response = render(request, "review/task/_refusal.html", {"why": str(error)}, status=409)
            response["HX-Retarget"] = f"#refusal-{task_id}-assign"
            return response
        messages.error(request, str(error))
    url = reverse("review:task", args=[task_id]) + review_session.query
    return HttpResponse(headers={"HX-Redirect": url}) if from_dialog else redirect(url)


@require_POST
@page
def bulk(request: HttpRequest) -> HttpResponse:
    """Shows the ticked tasks and asks. It acts only on those that the question listed, as `confirmed`."""
    sent = request.POST
    try:
        if sent.get("action") and sent.get("confirmed"):
            return _act(request, sent["action"], task_ids(sent["confirmed"].split()))
        return _ask(request, sent.get("ask", ""), task_ids(sent.getlist("task")))
    except InvalidInput as error:
        return render(request, "review/task/_refusal.html", {"why": str(error)}, status=422)


def _ask(request: HttpRequest, action: str, ids: list[int]) -> HttpResponse:
    if action == "assign":
        assigning.require_assigner(request.user)
    tasks = [task for task in selected_tasks(ids, request.user) if task.is_open]
    if action not in ("accept", "reject", "assign"):
        raise InvalidInput(Fault((), _("Reload the page, and choose what to do with the selected tasks.")))
    if not tasks:
        raise InvalidInput(Fault((), _("None of the selected tasks is still open.")))
    context = {
        "action": action,
        "tasks": tasks,
        "approvals": sum(task.is_approval for task in tasks),
        "names": assigning.candidates(*tasks) if action == "assign" else [],
    }
    response = render(request, "review/inbox/_question.html", context)
    response["HX-Retarget"] = "#bulk-question"
    return response


def _act(request: HttpRequest, action: str, ids: list[int]) -> HttpResponse:
    sent = request.POST
    if action == "assign":
        results = assign_all(ids, sent.get("user", ""), user=request.user)
    else:
        results = decide_all(ids, action, sent.get("comment", ""), user=request.user)
    context = {
        "results": results,
        "counts": Counter(each.outcome or "refused" for each in results),
        "action": action,
        "assignee": sent.get("user", ""),
    }
    return render(request, "review/inbox/_results.html", context)
