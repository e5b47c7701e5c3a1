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
from engine.uploads.repeats import AlreadyStarted
from engine.uploads.single import start_noting_documents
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
    earlier = None

    if "to_json" in request.POST and not form.as_json:
        form = form.as_json_form(schema)
    elif form.is_valid():
        # A double click starts one run, but the same form sent with other values starts another.
        key = f"form:{digest([nonce, form.input()])}"
        try:
            run = start_noting_documents(
                flow,
                form.input(),
                user=request.user,
                idempotency_key=key,
                may_repeat=lambda start: str(start.pk) == request.POST.get("again"),
            )
            return redirect("engine:run", run.id)
        except AlreadyStarted as error:
            earlier = error.earlier
        except InvalidInput as error:
            form.add_faults(error)
        except ToolsNodeError as error:
            form.add_error(None, str(error))
    context = {"plan": plan, "schema": schema, "form": form, "nonce": nonce, "earlier": earlier}
    return render(request, "runs/start.html", context, status=422 if form.errors else 409 if earlier else 200)
