"""One run: its graph, and beside it the run or one of its steps."""

from functools import partial
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from engine import access
from engine.actors import Actor
from engine.core.errors import Conflict
from engine.core.states import ENDED
from engine.hooks import review
from engine.runs import RunView, StepView
from engine.runs.history import SHORT_HISTORY_CHARACTERS, HistoryPage, history_page, rerun_steps
from engine.runs.newer_versions import version_of
from engine.runs.serializing import whole_run_text
from engine.runs.timeline import Timeline
from engine.tabular.writing import attachment, in_pieces
from engine.transitions import cancel_run
from engine.web.views.guard import page

ITEMS_PER_PAGE = 20
RESULTS_PER_PAGE = 20
MOST_LISTED = 10


def run_context(user: Actor, run_id: UUID, query: QueryDict) -> dict[str, Any]:
    """What the run page's fragments need, on the page and on its socket."""
    view = RunView(access.readable_run(user, run_id), user)
    run, task_urls = view.run, partial(review.task_access.get().task_urls, user, run_id)
    context = {
        "run": run,
        "view": view,
        "query": query,
        "ended": run.status in ENDED,
        "version": version_of(run),
    }
    context |= {"operates": access.is_operator(user), "timeline": SimpleLazyObject(lambda: Timeline(view))}
    if step := view.find(query.get("step", "")):
        context |= _items_context(step, query) | _history_context(step, query.get("history", ""))
        return context | {"step": step, "task_url": task_urls([step.name]).get(step.name)}
    stuck, more_stuck = view.stuck(MOST_LISTED)
    tasks = task_urls([step.name for step in stuck])
    rerun, more_rerun = rerun_steps(view, MOST_LISTED)
    # The steps that wait for a person are among the stuck ones.
    waits = view.waits(MOST_LISTED + 1, for_people=False) if run.status != "waiting" else []
    return context | {
        "waits": waits[:MOST_LISTED],
        "more_waits": len(waits) > MOST_LISTED,
        "stuck": [(step, tasks.get(step.name)) for step in stuck],
        "more_stuck": more_stuck,
        "rerun": [(step, next(iter(_results(step, None, 1).results.values()), None)) for step in rerun],
        "more_rerun": more_rerun,
        "sees_usage": user.has_perm(access.READ_RUNS),
    }


def _items_context(step: StepView, query: QueryDict) -> dict[str, Any]:
    status = query.get("status")
    indexes = range(step.child_count) if status is None else step.indexes_with(status)
    items: Any = Paginator(indexes, ITEMS_PER_PAGE).get_page(query.get("page"))
    items.object_list = step.children(items.object_list)
    return {"counts": sorted((status.value, count) for status, count in step.counts.items()), "items": items}


def _history_context(step: StepView, asked: str) -> dict[str, Any]:
    """Each earlier result with the one that followed it. `asked` is the id of the first to show."""
    start = int(asked) if asked.isascii() and asked.isdigit() and len(asked) < 19 else None
    found = _results(step, start, RESULTS_PER_PAGE)
    if not found.results:
        return {"older_results": found.next}
    later = {"input": step.input, "output": step.output}
    if start is not None:
        newer = history_page(step, start=start + 1, newest_first=False, limit=1, characters=0)
        later = next(iter(newer.results.values()), later)
    pairs = [(earlier, after) for after, earlier in pairwise([later, *found.results.values()])]
    return {"history": pairs, "older_results": found.next}


def _results(step: StepView, start: int | None, limit: int) -> HistoryPage:
    """Newest first. A large one is read only if it is the one that was asked for."""
    return history_page(
        step,
        start=start,
        newest_first=True,
        limit=limit,
        characters=SHORT_HISTORY_CHARACTERS,
        at_least=0 if start is None else 1,
    )


@page
@require_safe
def run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    return render(request, "runs/run.html", run_context(request.user, run_id, request.GET))


@page
@require_safe
def download(request: HttpRequest, run_id: UUID) -> StreamingHttpResponse:
    text = whole_run_text(access.readable_run(request.user, run_id), request.user)
    return attachment(request, in_pieces(text), "application/json", f"run-{run_id}.json")


@page
@require_POST
def cancel(request: HttpRequest, run_id: UUID) -> HttpResponse:
    try:
        cancel_run(run_id, user=request.user)
    except Conflict as error:
        messages.error(request, _("The run was not cancelled. %s") % error)
    return redirect("engine:run", run_id)
