"""The editor's test view: the form that starts a test run, and answers to the run's questions."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.html import escape
from django.views.decorators.http import require_POST

from engine.core.errors import Conflict, InvalidInput
from engine.core.scheduling.answers import Answer
from engine.core.states import Action, Effect
from engine.core.values import digest
from engine.events.posting import event_data
from engine.flows.versions import check_flow
from engine.runs.test_runs import answer_test_run, end_test_wait, start_test
from engine.web.forms.json_field import JsonObjectField, parse_json
from engine.web.forms.start import StartForm


class _AnswerForm(forms.Form):
    step = forms.CharField()
    ticket = forms.IntegerField()
    action = forms.ChoiceField(choices=[(action.value, action.value) for action in Action])
    edits = forms.ChoiceField(choices=[("output", "output"), ("input", "input")])
    comment = forms.CharField(required=False, max_length=10_000)


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    """Returns the input form for the posted definition. If `start` is posted, also starts a test run."""
    source = request.POST.get("source", "")
    try:
        plan = check_flow(source)
    except InvalidInput as error:
        return JsonResponse({"form": _render("test_form", faults=error.faults[:5]), "shape": ""})
    schema = plan.input_schema.source if plan.input_schema else {}
    risky = list(dict.fromkeys(use.node for use in plan.uses if use.effect is not Effect.NONE))
    shape = digest([schema, risky])
    starts = "start" in request.POST and request.POST.get("shape") == shape
    form, effects = StartForm(schema, request.POST if starts else None), starts and "effects" in request.POST
    answer = {"shape": shape}
    if form.is_valid():
        try:
            run_id = start_test(source, form.input(), user=request.user, effects=effects)
            answer["run"] = _render("test_run", run_id=run_id)
        except InvalidInput as error:
            form.add_faults(error)
    return JsonResponse(answer | {"form": _render("test_form", form=form, risky=risky, effects=effects)})


@require_POST
def answer(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Answers a test run's question. The response is empty, or says why the answer was refused."""
    form = _AnswerForm(request.POST)
    if not form.is_valid():
        return HttpResponse(escape(form.errors.as_text()), status=422)
    data = form.cleaned_data
    try:
        value = JsonObjectField().clean(request.POST.get("value")) if data["action"] == Action.EDIT else None
        output, input = (value, None) if data["edits"] == "output" else (None, value)
        given = Answer(Action(data["action"]), output, input, request.user.get_username(), data["comment"])
        answer_test_run(run_id, data["step"], data["ticket"], given, user=request.user)
    except forms.ValidationError as error:
        return HttpResponse(escape(error.messages[0]), status=422)
    except (InvalidInput, Conflict) as error:
        return HttpResponse(escape(str(error)), status=409 if isinstance(error, Conflict) else 422)
    return HttpResponse()


@require_POST
def give_event(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Ends a step's wait for an event. The response is empty, or says why that was refused."""
    try:
        data = None
        if request.POST.get("action") != "time_out":
            data = event_data(parse_json(request.POST.get("data")))
        end_test_wait(run_id, request.POST.get("step", ""), data, user=request.user)
    except forms.ValidationError as error:
        return HttpResponse(escape(error.messages[0]), status=422)
    except (InvalidInput, Conflict) as error:
        return HttpResponse(escape(str(error)), status=409 if isinstance(error, Conflict) else 422)
    return HttpResponse()


def _render(template: str, **context: object) -> str:
    return render_to_string(f"admin/engine/flow/{template}.html", context)
