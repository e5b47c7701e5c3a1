"""The dialog that shows what a rerun or a move will do, and then does it."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from engine import access
from engine.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from engine.core.scheduling.move_impact import MoveImpact
from engine.core.scheduling.reruns import Impact
from engine.core.scheduling.safeguards import StalePreview
from engine.core.values import digest
from engine.fault_wording import worded_lines
from engine.runs import RunView
from engine.runs.newer_versions import version_of
from engine.transitions import rerun_step
from engine.web.forms.rerun import RerunForm
from engine.web.views.guard import page

MOST_NAMED = 40


@page
@require_http_methods(["GET", "HEAD", "POST"])
def rerun(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """`seen` is the `preview` of the impact that the dialog opened with. It goes with every later request."""
    access.require(request.user, access.OPERATE_RUNS)
    view = RunView(access.readable_run(request.user, run_id), request.user)
    step, moving = view.find(request.GET.get("step", "")), request.GET.get("version") == "latest"
    if step is None and ("step" in request.GET or not moving):
        raise NotFound(_("The run has no such step."))
    form = RerunForm(step, request.GET.get("edit"), request.POST)
    seen = request.POST.get("seen") or request.GET.get("seen") or None
    context: dict[str, Any] = {"run": view.run, "step": step, "form": form, "seen": seen}
    context |= {"moving": moving, "version": version_of(view.run)}
    name = step.name if step else None
    previewing = "preview" in request.GET
    submitting = request.method == "POST" and not previewing
    try:
        if form.is_valid():
            changes: dict[str, Any] = form.changes() | {
                "user": request.user,
                "version": "latest" if moving else None,
            }
            impact = rerun_step(run_id, name, dry_run=True, **changes)
            context |= _shown(impact, request.POST.get("confirm"))
            # Typing alone does not acknowledge a change: the whole dialog must have been drawn again.
            context["seen"] = seen if seen and previewing else impact.preview
            if seen and seen != impact.preview:
                raise StalePreview
            if submitting:
                if context["changed"] and not context["confirmed"]:
                    raise Conflict(_("Confirm that the side effects may change after their approval."))
                if impact.effects and not context["confirmed"]:
                    raise Conflict(_("Confirm that the side effects may happen again."))
                confirmed = context["confirmed"]
                rerun_step(run_id, name, confirm_effects=confirmed, preview=impact.preview, **changes)
                return HttpResponse()
    except StalePreview:
        message = _("Someone has decided or changed these steps since you opened this. Check what is below.")
        if moving:
            message = _("The run or its flow has changed since you opened this. Check what is below.")
        form.add_error(None, message)
    except InvalidInput as error:
        form.add_error(None, worded_lines(error))
    except (Conflict, Forbidden) as error:
        form.add_error(None, str(error))
    template = "runs/_impact.html" if previewing else "runs/_rerun.html"
    return render(request, template, context, status=422 if submitting else 200)


def _shown(impact: Impact, ticked: str | None) -> dict[str, Any]:
    # The box confirms the side effects that were on screen, not any that have appeared since.
    effects, consent = set(impact.effects), digest(impact.effects)
    named = set(sorted(impact.affected, key=lambda name: name not in effects)[:MOST_NAMED])
    decisions = sorted(impact.decisions, key=lambda each: each.action != "reject")[:MOST_NAMED]
    removed, changed = (impact.removed, impact.changed) if isinstance(impact, MoveImpact) else ([], [])
    return {
        "impact": impact,
        "consent": consent,
        "confirmed": ticked == consent,
        "named": [(name, name in effects) for name in impact.affected if name in named],
        "unnamed": len(impact.affected) - len(named),
        "removed": removed[:MOST_NAMED],
        "more_removed": len(removed[MOST_NAMED:]),
        "changed": changed[:MOST_NAMED],
        "more_changed": len(changed[MOST_NAMED:]),
        "decisions": decisions,
        "more_decisions": len(impact.decisions) - len(decisions),
    }
