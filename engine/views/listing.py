"""The list of runs, and retrying a selection of them."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine import access
from engine.core.errors import InvalidInput, NotFound
from engine.core.safeguards import NeedsConfirmation
from engine.core.states import RunStatus
from engine.flows import label_of
from engine.models import Flow, Run
from engine.reading import list_runs
from engine.templatetags._icons import LOOKS
from engine.transitions import retry_failed_runs
from engine.views.guard import page


def list_context(user: Any, query: QueryDict) -> dict[str, Any]:
    """What runs/_table.html needs, on the page and on its socket."""
    filters: dict[str, Any] = {key: query.get(key) or None for key in ("flow", "status", "cursor")}
    context = {**filters, "query": query, "operates": user.has_perm(access.OPERATE_RUNS)}
    try:
        found = list_runs(user, **filters)
    except (InvalidInput, NotFound) as error:
        return context | {"error": error}
    return context | {"rows": [(run, *label_of(run.version_id)) for run in found.items], "older": found.next}


@page
@require_safe
def runs(request: HttpRequest) -> HttpResponse:
    context = list_context(request.user, request.GET)
    flows = Flow.objects.all() if request.user.has_perm(access.READ_FLOWS) else Flow.objects.none()
    context["flows"] = flows.values_list("name", flat=True)
    context["statuses"] = [(status.value, _(LOOKS[status].word)) for status in RunStatus]
    return render(request, "runs/list.html", context, status=422 if "error" in context else 200)


@page
@require_POST
def retry(request: HttpRequest) -> HttpResponse:
    try:
        ids: list[UUID] = [forms.UUIDField().clean(each) for each in request.POST.getlist("run")]
    except forms.ValidationError:
        raise NotFound(_("One of these is not the id of a run.")) from None
    refusals = retry_failed_runs(ids, confirm_effects="confirm" in request.POST, user=request.user)
    found = Run.objects.select_related("flow").only("status", "input", "flow__name").in_bulk(ids)
    results = [
        {
            "id": id,
            "run": found.get(id),
            "refusal": refusal.reason if isinstance(refusal, NeedsConfirmation) else refusal,
        }
        for id, refusal in refusals.items()
    ]
    context = {
        "results": results,
        "retried": sum(refusal is None for refusal in refusals.values()),
        "held_back": [id for id, refusal in refusals.items() if isinstance(refusal, NeedsConfirmation)],
    }
    return render(request, "runs/retried.html", context)
