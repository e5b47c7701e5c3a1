"""The runs that came from a backup, and releasing them together."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_http_methods

from engine import access
from engine.transitions.restoring import release_restored_runs, restored_runs
from engine.web.views.guard import page


@page
@require_http_methods(["GET", "HEAD", "POST"])
def restored(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.OPERATE_RUNS)
    if request.method != "POST":
        flows = list(restored_runs().values_list("flow__name").annotate(Count("id")).order_by("flow__name"))
        return render(
            request, "runs/restored.html", {"flows": flows, "total": sum(count for _, count in flows)}
        )
    released, refused = release_restored_runs(user=request.user)
    messages.success(request, ngettext("Released %d run.", "Released %d runs.", released) % released)
    for why in sorted(set(refused.values())):
        messages.error(request, _("Some runs were not released. %s") % why)
    return redirect("engine:runs")
