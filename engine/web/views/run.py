"""One run: its graph, and beside it the run or one of its steps."""

from collections import Counter
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine import access
from engine.actors import Actor
from engine.core.errors import Conflict
from engine.core.states import ENDED, StepStatus
from engine.hooks import review
from engine.runs.queries import RunView, StepView, read_run, run_json
from engine.runs.timeline import Timeline
from engine.transitions import cancel_run
from engine.web.views.guard import page

ITEMS_PER_PAGE = 20
MOST_LISTED = 10


def run_context(user: Actor, run_id: UUID, query: QueryDict) -> dict[str, Any]:
    """What the run page's fragments need, on the page and on its socket."""
    view = read_run(access.readable_run(user, run_id), user)
    run, tasks = view.run, review.task_access.get().task_urls(user, run_id)
    context = {"run": run, "view": view, "query": query, "ended": run.status in ENDED}
    context |= {"operates": access.is_operator(user)}
    context["timeline"] = Timeline(view)
    if step := view.steps.get(query.get("step", "")):
        return context | _step_context(view, step, query) | {"task_url": tasks.get(step.name)}
    stuck = [
        (step, tasks.get(step.name))
        for step in view.steps.values()
        if step.status in (StepStatus.WAITING, StepStatus.FAILED) and not step.children
    ]
    rerun = [step for step in view.steps.values() if step.history]
    return context | {
        "stuck": stuck[:MOST_LISTED],
        "more_stuck": len(stuck[MOST_LISTED:]),
        "rerun": [(step, step.history[-1]["output"]) for step in rerun[:MOST_LISTED]],
        "more_rerun": len(rerun[MOST_LISTED:]),
    }


def _step_context(view: RunView, step: StepView, query: QueryDict) -> dict[str, Any]:
    items = [view.steps[name] for name in step.children]
    shown = [item for item in items if query.get("status", item.status) == item.status]
    results = [*step.history, {"input": step.input, "output": step.output, "status": step.status}]
    return {
        "step": step,
        "counts": sorted(Counter(item.status.value for item in items).items()),
        "items": Paginator(shown, ITEMS_PER_PAGE).get_page(query.get("page")),
        "history": list(pairwise(results))[::-1],
    }


@page
@require_safe
def run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    return render(request, "runs/run.html", run_context(request.user, run_id, request.GET))


@page
@require_safe
def download(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = access.readable_run(request.user, run_id)
    return JsonResponse(
        run_json(run, request.user),
        json_dumps_params={"indent": 2},
        headers={"Content-Disposition": f'attachment; filename="run-{run_id}.json"'},
    )


@page
@require_POST
def cancel(request: HttpRequest, run_id: UUID) -> HttpResponse:
    try:
        cancel_run(run_id, user=request.user)
    except Conflict as error:
        messages.error(request, _("The run was not cancelled. %s") % error)
    return redirect("engine:run", run_id)
