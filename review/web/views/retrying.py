"""Retrying all the errors that the inbox's filters match: a question, and then a part in each request."""

from collections import Counter
from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.core import signing
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from engine.core.errors import Fault, InvalidInput
from engine.core.states import Reason
from engine.runtime import clock
from engine.web.views.guard import page
from review.tasks.bulk import Outcome
from review.tasks.filters import Filters
from review.tasks.retrying import Refusal, Retries, Selection, retry_matching

TASKS_A_REQUEST = 200
_SALT = "review.retry_all"


@require_POST
@page
def retry_all(request: HttpRequest) -> HttpResponse:
    """`query` asks. `progress` acts: it is signed, and holds the selection and the results so far."""
    try:
        if "progress" in request.POST:
            return _act(request, _read_progress(request.POST["progress"]))
        return _ask(request, request.POST.get("query", ""))
    except InvalidInput as error:
        return render(request, "review/task/_refusal.html", {"why": str(error)}, status=422)


def _ask(request: HttpRequest, query: str) -> HttpResponse:
    progress = {"query": query, "opened_before": clock.now_datetime().isoformat()}
    counts = _selection(progress).counts(request.user)
    if not counts[Reason.ERROR]:
        raise InvalidInput(Fault((), _("No open task that matches is about an error.")))
    context = {
        "errors": counts[Reason.ERROR],
        "unknown": counts[Reason.UNKNOWN_OUTCOME],
        "others": counts.total() - counts[Reason.ERROR] - counts[Reason.UNKNOWN_OUTCOME],
        "progress": signing.dumps(progress, salt=_SALT),
    }
    response = render(request, "review/inbox/_retry_question.html", context)
    response["HX-Retarget"] = "#retry-question"
    return response


def _act(request: HttpRequest, progress: dict[str, Any]) -> HttpResponse:
    so_far = Retries(
        Counter({Outcome(name): count for name, count in progress.get("outcomes", {}).items()}),
        [Refusal(**each) for each in progress.get("refused", ())],
    )
    result = retry_matching(
        _selection(progress),
        user=request.user,
        limit=TASKS_A_REQUEST,
        after=progress.get("after", 0),
        so_far=so_far,
    )
    counts = {outcome.value: count for outcome, count in result.outcomes.items()}
    progress |= {"after": result.next, "outcomes": counts, "refused": list(map(asdict, result.refused))}
    context = {
        "result": result,
        "counts": counts,
        "refused": sum(each.count for each in result.refused),
        "progress": signing.dumps(progress, salt=_SALT) if result.next else "",
    }
    return render(request, "review/inbox/_retry_results.html", context)


def _read_progress(text: str) -> dict[str, Any]:
    try:
        return dict(signing.loads(text, salt=_SALT))
    except (signing.BadSignature, ValueError):
        raise InvalidInput(Fault((), _("Reload the page, and ask for the retry again."))) from None


def _selection(progress: dict[str, Any]) -> Selection:
    query = QueryDict(progress["query"])
    opened_before = datetime.fromisoformat(progress["opened_before"])
    return Selection(filters=Filters.of(query), queue=query.get("queue"), opened_before=opened_before)
