from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from toolsnode_site.roles import Role


@login_required
def home(request: HttpRequest) -> HttpResponse:
    """Those who decide tasks start in the inbox; a viewer starts at the runs."""
    return redirect("engine:runs" if getattr(request.user, "role", None) == Role.VIEWER else "review:inbox")


@require_safe
async def healthz(request: HttpRequest) -> HttpResponse:
    """Says that the process serves. It asks no database, so that an outage there restarts nothing here."""
    return JsonResponse({"status": "ok"})
