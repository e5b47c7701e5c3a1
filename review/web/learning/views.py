"""The quality page's panel of models, and revoking a decision."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine.classifier import require_manager
from engine.core.errors import Conflict, InvalidInput
from engine.models import ExampleSet
from engine.web.views.guard import page
from review.learning import reusing
from review.learning.promoting import promote_at, set_of
from review.learning.retraining import LONGEST_PERIOD, configure, request_retraining
from review.quality.certifying import require_operator
from review.web.learning.panel import panel_of


class _TrainingForm(forms.Form):
    features = forms.ChoiceField(choices=ExampleSet.Features.choices, required=False)
    retrain_hours = forms.IntegerField(required=False, min_value=1, max_value=LONGEST_PERIOD)


@require_safe
@page
def models(request: HttpRequest, flow: str, node: str) -> HttpResponse:
    require_operator(request.user)
    return render(request, "review/learning/_versions.html", {"panel": panel_of(flow, node)})


@require_POST
@page
def retrain(request: HttpRequest, flow: str, node: str) -> HttpResponse:
    require_manager(request.user)
    request_retraining(set_of(flow, node), user=request.user)
    return redirect(f"{reverse('quality:node', args=[flow, node])}#models")


@require_POST
@page
def training(request: HttpRequest, flow: str, node: str) -> HttpResponse:
    require_manager(request.user)
    if (form := _TrainingForm(request.POST)).is_valid():
        with _reporting(request, _("Saved. It holds from the next retraining on.")):
            configure(set_of(flow, node), **form.cleaned_data, user=request.user)
    else:
        messages.error(request, _("Choose the features, and from 1 to %d hours or none.") % LONGEST_PERIOD)
    return redirect("quality:node", flow, node)


@require_POST
@page
def promote(request: HttpRequest, flow: str, node: str, number: int) -> HttpResponse:
    done = _("Model %d serves now. The threshold has not changed, so check that it suits this model.")
    with _reporting(request, done % number):
        promote_at(flow, node, number, user=request.user)
    return redirect("quality:node", flow, node)


@require_POST
@page
def revoke(request: HttpRequest, task_id: int) -> HttpResponse:
    try:
        runs = reusing.revoke(task_id, user=request.user)
    except Conflict as error:
        messages.error(request, str(error))
    else:
        text = _("Revoked: the next step with this input goes to a person. Runs that have reused it: %d.")
        messages.success(request, text % len(runs))
    return redirect("review:task", task_id)


@contextmanager
def _reporting(request: HttpRequest, success: str) -> Iterator[None]:
    try:
        yield
    except (Conflict, InvalidInput) as error:
        messages.error(request, str(error))
    else:
        messages.success(request, success)
