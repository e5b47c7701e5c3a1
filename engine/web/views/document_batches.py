"""The page where many documents are dropped, to start a run for each."""

import secrets
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from engine import access
from engine.core.errors import InvalidInput
from engine.core.limits import LIMITS
from engine.core.values import digest, dump
from engine.flows.versions import current_plan
from engine.uploads.documents import attachment_fields, flows_of_documents, receive_documents
from engine.uploads.jobs import start_if_faultless
from engine.web.forms.dropped_files import listed_files, stored_files
from engine.web.forms.start import StartForm
from engine.web.views.guard import page


@page
@require_http_methods(["GET", "HEAD", "POST"])
def drop(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.OPERATE_RUNS)
    flow = request.GET.get("flow", "")
    try:
        plan = current_plan(flow) if flow else None
    except InvalidInput as error:
        return render(request, "runs/choose_flow.html", {"flow": flow, "error": error}, status=409)
    schema = plan.input_schema.source if plan and plan.input_schema else {}
    if not (fields := attachment_fields(schema)):
        return render(request, "files/documents.html", {"flows": flows_of_documents()})
    field = request.GET["field"] if request.GET.get("field") in fields else fields[0]
    form = StartForm(schema, request.POST or None, without=field)
    nonce, listed = request.POST.get("nonce") or secrets.token_hex(8), []
    try:
        listed = listed_files(request.POST.get("files", "")) if form.is_bound else []
        if form.is_valid():
            # The same form sent twice gives the same batch.
            id = UUID(digest([request.user.pk, nonce, flow, field, listed, form.input()]))
            files = stored_files(listed, request.user)
            receive_documents(flow, field, files, form.input(), user=request.user, id=id)
            start_if_faultless(id, user=request.user)
            return redirect("engine:upload", id)
    except forms.ValidationError as error:
        form.add_error(None, error)
    except InvalidInput as error:
        form.add_faults(error)
    context = {"plan": plan, "form": form, "fields": fields, "target": field, "nonce": nonce}
    dropped = {"listed": dump(listed), "most_bytes": LIMITS.max_attachment_bytes}
    return render(request, "files/documents.html", context | dropped, status=422 if form.errors else 200)
