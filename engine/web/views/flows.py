"""The list of flows, and one flow's graph and latest runs, and pausing it."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from engine import access
from engine.core.errors import InvalidInput
from engine.flows.versions import as_yaml, current_plan, current_version, label_of
from engine.models import Flow, FlowDraft, Run
from engine.runs.queries import list_runs
from engine.transitions.pausing_flows import pause_flow, resume_flow
from engine.web.views.guard import page

_FLOWS_A_PAGE = 50
_LATEST_RUNS = 10


@page
@require_safe
def flows(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.READ_FLOWS)
    latest = Run.objects.filter(flow=OuterRef("pk")).order_by("-id").values("id")[:1]
    published = Flow.objects.filter(current__isnull=False).select_related("current").defer("current__source")
    pages: Paginator[Any] = Paginator(published.annotate(latest_run=Subquery(latest)), _FLOWS_A_PAGE)
    found = pages.get_page(request.GET.get("page"))
    readable = Run.objects.all() if request.user.has_perm(access.READ_RUNS) else Run.objects.none()
    runs = readable.only("status", "error", "created_at").in_bulk([each.latest_run for each in found])
    context: dict[str, Any] = {"page": found, "rows": [(each, runs.get(each.latest_run)) for each in found]}
    if request.user.has_perm(access.PUBLISH_FLOWS):
        context["drafts"] = FlowDraft.objects.select_related("saved_by").defer("source").order_by("-saved_at")
    return render(request, "flows/list.html", context)


@page
@require_safe
def flow(request: HttpRequest, name: str) -> HttpResponse:
    access.require(request.user, access.READ_FLOWS)
    version = current_version(name)
    runs = list_runs(request.user, flow=name, limit=_LATEST_RUNS).items
    context = {
        "name": name,
        "version": version,
        "text": as_yaml(version),
        "rows": [(run, *label_of(run.version_id)) for run in runs],
    }
    try:
        plan = current_plan(name)
    except InvalidInput as error:
        context["faults"] = error.faults
    else:
        context |= {"faults": plan.unreadable} if plan.unreadable else {"plan": plan}
    return render(request, "flows/flow.html", context)


@page
@require_POST
def pause(request: HttpRequest, name: str) -> HttpResponse:
    pause_flow(name, user=request.user)
    return redirect("engine:flow", name)


@page
@require_POST
def resume(request: HttpRequest, name: str) -> HttpResponse:
    resume_flow(name, user=request.user)
    return redirect("engine:flow", name)
