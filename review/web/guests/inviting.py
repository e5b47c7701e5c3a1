"""The operator's button that sends a guest a new link."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from engine.core.errors import Conflict
from engine.web.views.guard import page
from review.guests.inviting import invite_again


@require_POST
@page
def invite(request: HttpRequest, task_id: int) -> HttpResponse:
    try:
        invite_again(task_id, replacing=request.POST.get("replacing", ""), user=request.user)
    except Conflict as error:
        messages.error(request, str(error))
    else:
        messages.success(request, _("The old link no longer works, and a new one is in the outbox."))
    return redirect("review:task", task_id)
