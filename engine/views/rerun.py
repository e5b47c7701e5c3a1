"""The dialog that shows what a rerun will do, and then does it."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from engine import access
from engine.core.errors import Conflict, InvalidInput, NotFound
from engine.core.values import digest
from engine.forms.rerun import RerunForm
from engine.reading import read_run
from engine.transitions import rerun_step
from engine.views.guard import page

MOST_NAMED = 40


@page
@require_http_methods(["GET", "HEAD", "POST"])
def rerun(request: HttpRequest, run_id: UUID) -> HttpResponse:
    access.require(request.user, access.OPERATE_RUNS)
    view = read_run(access.readable_run(request.user, run_id), request.user)
    step = view.steps.get(request.GET.get("step", ""))
    if step is None:
        raise NotFound(_("The run has no such step."))
    form = RerunForm(step, request.GET.get("edit"), request.POST)
    context: dict[str, Any] = {"run": view.run, "step": step, "form": form}
    previewing = "preview" in request.GET
    try:
        if form.is_valid():
            impact = rerun_step(run_id, step.name, dry_run=True, user=request.user, **form.changes())
            # The box confirms the side effects that were on screen, not any that have appeared since.
            effects, consent = set(impact.effects), digest(impact.effects)
            confirmed = request.POST.get("confirm") == consent
            named = sorted(impact.affected, key=lambda name: name not in effects)[:MOST_NAMED]
            context |= {"impact": impact, "consent": consent, "confirmed": confirmed}
            context["named"] = [(name, name in effects) for name in impact.affected if name in named]
            context["unnamed"] = len(impact.affected) - len(named)
            if request.method == "POST" and not previewing:
                if effects and not confirmed:
                    raise Conflict(_("Confirm that the side effects may happen again."))
                rerun_step(run_id, step.name, confirm_effects=confirmed, user=request.user, **form.changes())
                return HttpResponse()
    except (InvalidInput, Conflict) as error:
        form.add_error(None, str(error))
    refused = request.method == "POST" and not previewing
    template = "runs/_impact.html" if previewing else "runs/_rerun.html"
    return render(request, template, context, status=422 if refused else 200)
