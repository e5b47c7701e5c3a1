"""Undoing, assigning, and deciding in bulk."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from engine.core.errors import Conflict, Forbidden, InvalidInput
from engine.views.guard import page
from review import access, assigning, claims, undoing
from review.bulk import decide_all
from review.views.sitting import Sitting, task_ids
from review.views.workbench import present


@require_POST
@page
def undo(request: HttpRequest, task_id: int) -> HttpResponse:
    """`leaving` is the task that had opened in this one's place."""
    try:
        undone = undoing.undo(task_id, request.user)
    except Conflict as error:
        if "HX-Request" not in request.headers:
            messages.error(request, str(error))
            return redirect("review:task", task_id)
        response = render(request, "review/task/_refusal.html", {"why": str(error)}, status=409)
        response["HX-Retarget"] = "#undo"
        return response
    for other in task_ids(request.POST.get("leaving", "").split()[:1]):
        claims.release(other, request.user)
    task = access.readable_task(request.user, task_id)
    return present(request, task, Sitting.of(request.POST), undone=undone)


@require_safe
@page
def assignees(request: HttpRequest, task_id: int) -> HttpResponse:
    if not access.manages(request.user):
        raise Forbidden("Your role may not assign tasks.")
    task = access.decidable_task(request.user, task_id, brief=True)
    return render(request, "review/task/_assignees.html", {"task": task, "names": assigning.candidates(task)})


@require_POST
@page
def assign(request: HttpRequest, task_id: int) -> HttpResponse:
    """Without a `user`, it sets the task free."""
    try:
        if name := request.POST.get("user"):
            assigning.assign(task_id, name, user=request.user)
        else:
            assigning.set_free(task_id, request.user)
    except (Conflict, InvalidInput) as error:
        messages.error(request, str(error))
    return redirect("review:task", task_id)


@require_POST
@page
def bulk(request: HttpRequest) -> HttpResponse:
    sent = request.POST
    try:
        results = decide_all(
            task_ids(sent.getlist("task")), sent.get("action", ""), sent.get("comment", ""), user=request.user
        )
    except InvalidInput as error:
        return render(request, "review/task/_refusal.html", {"why": str(error)}, status=422)
    refused = sum(each.detail is not None for each in results)
    context = {
        "results": results,
        "refused": refused,
        "done": len(results) - refused,
        "action": sent["action"],
    }
    return render(request, "review/inbox/_results.html", context)
