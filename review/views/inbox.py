from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from engine.core.errors import InvalidInput, NotFound
from engine.views.guard import page
from review.inbox import read_inbox


@require_safe
@page
def inbox(request: HttpRequest) -> HttpResponse:
    try:
        found = read_inbox(
            request.user, queue=request.GET.get("queue", ""), cursor=request.GET.get("cursor", "")
        )
    except InvalidInput as error:
        raise NotFound(str(error)) from None
    return render(request, "review/inbox.html", {"inbox": found})
