"""The forms of a task's page: reshaping them, showing what they change, and sending them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound
from engine.core.scheduling.answers import Answer
from engine.core.scheduling.safeguards import NeedsConfirmation
from engine.core.states import Action
from engine.web.views.guard import page
from review.models import Task
from review.tasks import access
from review.tasks.deciding import decide
from review.web.forms.controls import draw
from review.web.forms.editor import Editor
from review.web.task_detail import TaskDetail
from review.web.views.review_session import ReviewSession, seconds_taken
from review.web.views.task import advance

_DIALOGS = ("reject", "retry", "send_back")


@require_POST
@page
def form(request: HttpRequest, task_id: int, part: str) -> HttpResponse:
    """The form drawn again from what was posted: after a list grew, say, or from a saved draft."""
    task = access.decidable_task(request.user, task_id)
    return _form(request, task, _read(request, task, part))


@require_POST
@page
def changes(request: HttpRequest, task_id: int, part: str) -> HttpResponse:
    editor = _read(request, access.decidable_task(request.user, task_id), part)
    return render(request, "review/form/_changes.html", {"editor": editor})


@require_POST
@page
def decision(request: HttpRequest, task_id: int) -> HttpResponse:
    """`intent` is `retry`, `send_back`, `reject` or `answer`, which accepts a form or saves its edit."""
    try:
        task = access.decidable_task(request.user, task_id)
    except NotFound:
        return _moved(request, task_id)
    intent = request.POST.get("intent", "")
    parts = {"answer": "input" if task.is_approval else "output", "retry": "input"}
    if intent not in (*parts, *_DIALOGS):
        return _refusal(request, task.pk, _("The form does not say what to do."), 422)
    editor = _read(request, task, part) if (part := parts.get(intent)) else None
    if editor and editor.faults:
        return _form(request, task, editor, 422)
    answer = _answer(intent, editor, request.POST.get("comment", "").replace("\r\n", "\n"))
    if intent == "send_back" and not answer.comment.strip():
        return _refusal(request, task.pk, _("Say what should change."), 422)
    review_session = ReviewSession.of(request.POST)
    try:
        decided = decide(
            task.pk,
            answer,
            user=request.user,
            seconds=seconds_taken(request.POST),
            confirm_effects="confirm_effects" in request.POST,
        )
    except NotFound:
        return _moved(request, task_id)
    except NeedsConfirmation:
        return _refusal(
            request, task.pk, _("That would repeat a side effect, which an operator must confirm."), 409
        )
    except Conflict as error:
        return _refusal(request, task.pk, str(error), 409)
    except (InvalidInput, Forbidden) as error:
        if not editor or (intent == "retry" and not editor.changed):
            return _refusal(request, task.pk, str(error), 422)
        editor.refuse(error.faults if isinstance(error, InvalidInput) else [Fault((), str(error))])
        return _form(request, task, editor, 422)
    return advance(request, review_session, decided)


def _read(request: HttpRequest, task: Task, part: str) -> Editor:
    if part not in ("input", "output"):
        raise NotFound(f"A task has no form named {part!r}.")
    editor = TaskDetail(task, request.user).editor(part)
    editor.read(request.POST)
    return editor


def _answer(intent: str, editor: Editor | None, comment: str) -> Answer:
    if editor is None:
        return Answer(action=Action.REJECT if intent == "reject" else Action.RETRY, comment=comment)
    edited = editor.value if editor.changed else None
    action = Action.RETRY if intent == "retry" else Action.EDIT if editor.changed else Action.ACCEPT
    if editor.part == "input":
        return Answer(action=action, input=edited, comment=comment)
    return Answer(action=action, output=edited, comment=comment)


def _form(request: HttpRequest, task: Task, editor: Editor, status: int = 200) -> HttpResponse:
    response = render(
        request, "review/form/_editor.html", {"task": task, "form": draw(editor)}, status=status
    )
    response["HX-Retarget"] = f"#editor-{task.pk}-{editor.part}"
    return response


def _moved(request: HttpRequest, task_id: int) -> HttpResponse:
    """A task that never existed gets the same words, so that they tell an outsider nothing."""
    why = _(
        "Your answer was not saved: this task has moved to a queue that you do not work, "
        "or your queues have changed. Go on to the next task."
    )
    return _refusal(request, task_id, why, 404)


def _refusal(request: HttpRequest, task_id: int, why: str, status: int) -> HttpResponse:
    """It shows in the form that was sent, which may be in a dialog."""
    context = {"why": why, "is_final": status == 404}
    response = render(request, "review/task/_refusal.html", context, status=status)
    intent = request.POST.get("intent")
    dialog = f"-{intent}" if intent in _DIALOGS else ""
    response["HX-Retarget"] = f"#refusal-{task_id}{dialog}"
    return response
