"""The history of decisions, and its export."""

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from engine.core.errors import InvalidInput, NotFound
from engine.tabular.writing import Format, download
from engine.web.views.guard import page
from review.tasks.history import COLUMNS, export_rows, read_history
from review.web.inbox import flow_names


@require_safe
@page
def history(request: HttpRequest) -> HttpResponse:
    mine, flow, cursor = (
        request.GET.get("who") == "me",
        request.GET.get("flow", ""),
        request.GET.get("cursor", ""),
    )
    try:
        found = read_history(request.user, mine=mine, flow=flow, cursor=cursor)
    except InvalidInput as error:
        raise NotFound(str(error)) from None
    context = {"page": found, "mine": mine, "flow": flow, "cursor": cursor, "flows": flow_names(request.user)}
    return render(request, "review/history.html", context)


@require_safe
@page
def export(request: HttpRequest) -> StreamingHttpResponse:
    format: Format = "jsonl" if request.GET.get("format") == "jsonl" else "csv"
    rows = export_rows(request.user, flow=request.GET.get("flow", ""), mine=request.GET.get("who") == "me")
    return download(request, rows, format, COLUMNS, name="decisions", bom=True)
