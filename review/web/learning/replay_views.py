"""The pages that start a replay and show how it goes."""

from collections import Counter

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from engine import access
from engine.core.errors import Conflict, InvalidInput
from engine.flows import versions
from engine.web.views.guard import page
from review.learning.models import Replay
from review.learning.replays import (
    LARGEST_SIZE,
    USUAL_SIZE,
    draft_of,
    find_replay,
    replayable,
    start_replay,
    stop_replay,
)
from review.quality.labels import real_decisions

_RECENT = 10
_LISTED = ("broken", "mended", "failed", "wrong")


class _StartForm(forms.Form):
    node = forms.CharField()
    size = forms.IntegerField()


@require_http_methods(["GET", "HEAD", "POST"])
@page
def replays(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.PUBLISH_FLOWS)
    flow, form = request.GET.get("flow", ""), _StartForm(request.POST)
    editor = reverse("admin:engine_flow_change", args=[versions.current_ids(flow)[0]])
    context: dict[str, object] = {
        "flow": flow,
        "size": USUAL_SIZE,
        "most": LARGEST_SIZE,
        "chosen": request.POST.get("node"),
        "editor": editor,
    }
    try:
        plan, draft = draft_of(flow)
        context |= {"draft": draft, "nodes": replayable(plan)}
        if form.is_valid():
            return redirect(start_replay(flow, **form.cleaned_data, user=request.user))
    except (Conflict, InvalidInput) as error:
        messages.error(request, str(error))
    recent = Replay.objects.filter(flow__name=flow).defer("definition", "results").order_by("-id")
    return render(request, "review/learning/replays.html", context | {"recent": recent[:_RECENT]})


@require_safe
@page
def replay(request: HttpRequest, replay_id: int) -> HttpResponse:
    found = find_replay(replay_id, user=request.user)
    listed = [each for verdict in _LISTED for each in found.results if each["verdict"] == verdict]
    counts = dict(Counter(each["verdict"] for each in found.results))
    simulated = real_decisions().filter(task__in=found.tasks, simulated=True).count()
    context = {"replay": found, "counts": counts, "rows": listed, "simulated": simulated}
    return render(request, "review/learning/replay.html", context)


@require_POST
@page
def stop(request: HttpRequest, replay_id: int) -> HttpResponse:
    stop_replay(found := find_replay(replay_id, user=request.user))
    return redirect(found)
