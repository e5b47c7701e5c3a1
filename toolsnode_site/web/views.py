"""The home page, the health checks and the metrics."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe
from ninja.errors import AuthenticationError

from engine.access import READ_RUNS
from engine.core.errors import Forbidden
from engine.web.views.guard import page
from toolsnode_site.operations.gauges import all_metrics
from toolsnode_site.operations.overview import overview
from toolsnode_site.operations.readiness import readiness
from toolsnode_site.web.api.errors import answer, refusal
from toolsnode_site.web.api.root import Bearer


@page
@require_safe
def home(request: HttpRequest) -> HttpResponse:
    """The overview, for those who may read all runs. A reviewer starts in the inbox."""
    if not request.user.has_perm(READ_RUNS):
        return redirect("review:inbox")
    return render(request, "home/home.html", overview(request.user))


@require_safe
async def healthz(request: HttpRequest) -> HttpResponse:
    """Says that the process serves. It asks no database, so that an outage there restarts nothing here."""
    return JsonResponse({"status": "ok"})


@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    checks = readiness()
    ready = all(checks.values())
    return JsonResponse({"status": "ok" if ready else "unavailable", **checks}, status=200 if ready else 503)


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Prometheus text for all workers, for the token of a user who may read all runs."""
    try:
        user = Bearer()(request)
    except Forbidden as error:
        return answer(request, error)
    if user is None:
        return answer(request, AuthenticationError())
    if not user.has_perm(READ_RUNS):
        return refusal(403, "Your role may not read metrics.")
    return HttpResponse(all_metrics(), content_type="text/plain; version=0.0.4; charset=utf-8")
