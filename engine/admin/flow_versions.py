"""A flow's versions: the difference between any two, and rollback."""

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine.core.errors import InvalidInput
from engine.flows.drafts import EditConflict, roll_back
from engine.flows.editing.differences import changed_lines
from engine.flows.versions import as_yaml
from engine.models import Flow, FlowVersion

_VERSIONS_A_PAGE = 15


@require_safe
def versions(request: HttpRequest, flow_id: int) -> HttpResponse:
    flow = get_object_or_404(Flow, pk=flow_id, current__isnull=False)
    every = flow.versions.order_by("-number")
    numbers = list(every.values_list("number", flat=True))
    new = _version(flow, request.GET.get("to", str(numbers[0])))
    old = _version(flow, request.GET.get("from", str(max(new.number - 1, 1))))
    listed = every.select_related("published_by").defer("definition", "source")
    context = admin.site.each_context(request) | {
        "title": _("Versions of %s") % flow.name,
        "is_nav_sidebar_enabled": False,
        "flow": flow,
        "numbers": numbers,
        "old": old,
        "new": new,
        "text": as_yaml(new),
        "is_current_text": flow.current and as_yaml(new) == as_yaml(flow.current),
        "hunks": changed_lines(as_yaml(old), as_yaml(new)),
        "versions": Paginator(listed, _VERSIONS_A_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "admin/engine/flow/versions.html", context)


@require_POST
def rollback(request: HttpRequest, flow_id: int) -> HttpResponse:
    flow = get_object_or_404(Flow, pk=flow_id, current__isnull=False)
    wanted, seen = (_version(flow, request.POST.get(key, "")) for key in ("to", "current"))
    try:
        version = roll_back(wanted, seen.pk, user=request.user)
    except EditConflict as error:
        messages.warning(request, _("Not rolled back: %s came out in the meantime.") % error.theirs)
    except InvalidInput as error:
        messages.error(request, _("Not rolled back: that version has faults today. %s") % error)
    else:
        if version.pk == seen.pk:
            messages.info(request, _("Nothing has changed: %s already has that text.") % version)
        else:
            admin.site.get_model_admin(Flow).log_change(request, flow, str(version))
            messages.success(request, _("Rolled back. The current version is %s.") % version)
    return redirect("admin:engine_flow_versions", flow.pk)


def _version(flow: Flow, number: str) -> FlowVersion:
    if not number.isdecimal() or len(number) > 9:
        raise Http404
    return get_object_or_404(flow.versions, number=int(number))
