"""The quality pages, for operators and admins."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine.core.errors import Conflict, InvalidInput
from engine.flows import versions
from engine.web.views.guard import page
from review.quality.certifying import certify, require_operator
from review.quality.models import Certificate
from review.quality.nodes import find_node
from review.quality.overview import reviewed_nodes
from review.quality.publishing import publish_certificate
from review.web.quality.report import Report
from review.web.quality.verdict import verdict


class CheckForm(forms.Form):
    percent = forms.DecimalField(min_value=0, max_value=100)
    model = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)


@require_safe
@page
def index(request: HttpRequest) -> HttpResponse:
    require_operator(request.user)
    return render(request, "review/quality/index.html", {"nodes": reviewed_nodes()})


@require_safe
@page
def node_page(request: HttpRequest, flow: str, node: str) -> HttpResponse:
    require_operator(request.user)
    return render(request, "review/quality/node.html", {"report": Report(flow, node)})


@require_POST
@page
def check(request: HttpRequest, flow: str, node: str) -> HttpResponse:
    require_operator(request.user)
    find_node(flow, node)
    form = CheckForm(request.POST)
    if not (form.is_valid() and 0 < (target := float(form.cleaned_data["percent"] / 100)) < 1):
        messages.error(request, _("The target must be a percentage over 0 and under 100."))
        return redirect("quality:node", flow, node)
    try:
        found = certify(flow, node, target, user=request.user, model=form.cleaned_data["model"])
    except InvalidInput as error:
        messages.error(request, str(error))
    else:
        messages.add_message(request, messages.SUCCESS if found.stands else messages.WARNING, verdict(found))
    return redirect("quality:node", flow, node)


@require_POST
@page
def publish(request: HttpRequest, flow: str, node: str, certificate_id: int) -> HttpResponse:
    require_operator(request.user)
    certificate = get_object_or_404(
        Certificate, id=certificate_id, flow=versions.current_ids(flow)[0], node=node
    )
    try:
        version = publish_certificate(certificate, request.user)
    except (Conflict, InvalidInput) as error:
        messages.error(request, str(error))
    else:
        names = {"number": version.number, "flow": flow, "threshold": certificate.threshold}
        messages.success(
            request, _("Version %(number)s of %(flow)s has the threshold %(threshold)s.") % names
        )
    return redirect("quality:node", flow, node)
