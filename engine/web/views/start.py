"""Starting a run by hand."""

import secrets

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from engine import access
from engine.core.errors import InvalidInput, ToolsNodeError
from engine.core.values import digest
from engine.flows.versions import current_plan
from engine.models import Flow
from engine.transitions import start_run
from engine.web.forms.start import StartForm
from engine.web.views.guard import page


@page
@require_http_methods(["GET", "HEAD", "POST"])
def start(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.OPERATE_RUNS)
    if not (flow := request.GET.get("flow")):
        flows = Flow.objects.filter(current__isnull=False).select_related("current")
        return render(request, "runs/choose_flow.html", {"flows": flows})
    try:
        plan = current_plan(flow)
    except InvalidInput as error:
        return render(request, "runs/choose_flow.html", {"flow": flow, "error": error}, status=409)
    schema = plan.input_schema.source if plan.input_schema else {}
    form = StartForm(schema, request.POST or None, as_json="json" in request.POST)
    nonce = request.POST.get("nonce") or secrets.token_hex(8)

    if "to_json" in request.POST and not form.as_json:
        form.full_clean()
        typed, form = form.input(), StartForm(schema, as_json=True)
        form.initial["json"] = typed
    elif form.is_valid():
        # A double click starts one run, but the same form sent with other values starts another.
        key = f"form:{digest([nonce, form.input()])}"
        try:
            run, _created = start_run(flow, form.input(), user=request.user, idempotency_key=key)
            return redirect("engine:run", run.id)
        except InvalidInput as error:
            form.add_faults(error)
        except ToolsNodeError as error:
            form.add_error(None, str(error))
    context = {"plan": plan, "schema": schema, "form": form, "nonce": nonce}
    return render(request, "runs/start.html", context, status=422 if form.errors else 200)
