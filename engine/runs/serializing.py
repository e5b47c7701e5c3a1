"""Runs and steps as the API gives them. They are made as text, a step at a time, to bound the memory."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from django.conf import settings

from engine import access
from engine.actors import Actor
from engine.core.errors import Fault, InvalidInput, NotFound
from engine.core.values import JsonObject, dump
from engine.flows import versions
from engine.models import Run
from engine.runs.history import History, history_page, short_histories
from engine.runs.queries import Page
from engine.runs.run_view import RunView
from engine.runs.step_view import StepView
from engine.runs.waiting import MOST_IN_A_LIST, Wait, may_wait, read_waiting_steps, waits_among
from engine.usage.lines import usage_json

_HISTORIES_A_QUERY = 100
_NO_HISTORY = History(0, [])
_BAD_CURSOR = Fault(("cursor",), "It is not the `next` of an earlier page, or a rerun has removed that step.")


def page_json(page: Page, user: Actor) -> JsonObject:
    waiting = read_waiting_steps([run.id for run in page.items if may_wait(run)], MOST_IN_A_LIST)
    items = [
        _summary_json(
            run,
            user,
            not visibility.everything,
            waits_among(waiting[run.id], visibility),
            page.subjects.get(run.id),
        )
        for run in page.items
        for visibility in [page.visibility[run.id]]
    ]
    return {"items": items, "next": page.next}


def run_text(run: Run, user: Actor) -> str:
    """The run, with as many of its steps as fit in a page."""
    view = RunView(run, user)
    steps, following = _page_of_steps(view.walk())
    members = ",".join(f"{dump(name)}:{text}" for name, text in steps)
    return f"{_opening(view, user, {'steps_next': following})}{members}}}}}"


def whole_run_text(run: Run, user: Actor, extra: JsonObject | None = None) -> Iterator[str]:
    """The pieces of one line that has the run with all its steps, and their whole histories."""
    view = RunView(run, user)
    yield _opening(view, user, {"steps_next": None} | (extra or {}))
    for place, (step, history) in enumerate(_with_histories(view.walk())):
        fields = _step_json(step, history)
        yield f"{',' if place else ''}{dump(step.name)}:"
        if history.results is None:
            del fields["history"]
            yield f'{dump(fields)[:-1]},"history":['
            yield from _whole_history(step)
            yield "]}"
        else:
            yield dump(fields)
    yield "}}"


def steps_text(view: RunView, cursor: str | None, limit: int) -> str:
    start = view.place_of(cursor) if cursor else []
    if cursor and not start:
        raise InvalidInput(_BAD_CURSOR)
    steps, following = _page_of_steps(view.walk(start), limit)
    items = ",".join(f'{{"name":{dump(name)},{text[1:]}' for name, text in steps)
    return f'{{"items":[{items}],"next":{dump(following)}}}'


def one_step_json(view: RunView, name: str) -> JsonObject:
    ((step, history),) = _with_histories(iter([_found(view, name)]))
    return {"name": name} | _step_json(step, history)


def history_json(view: RunView, name: str, cursor: str | None, limit: int) -> JsonObject:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise InvalidInput(Fault(("cursor",), "It is not the `next` of an earlier page."))
    page = history_page(
        _found(view, name),
        start=int(cursor) if cursor else None,
        newest_first=False,
        limit=limit,
        characters=settings.TOOLSNODE_MAX_PAGE_BYTES,
    )
    return {"items": list(map(_result_json, page.results.values())), "next": page.next and str(page.next)}


def _found(view: RunView, name: str) -> StepView:
    if step := view.find(name):
        return step
    raise NotFound("The run has no such step.")


def _opening(view: RunView, user: Actor, extra: JsonObject) -> str:
    summary = _summary_json(view.run, user, view.withheld, view.waits(), view.subject)
    return f'{dump(summary | extra)[:-1]},"steps":{{'


def _page_of_steps(
    steps: Iterator[StepView], limit: int | None = None
) -> tuple[list[tuple[str, str]], str | None]:
    """The name and the text of each step that fits, and the name of the first that does not."""
    page: list[tuple[str, str]] = []
    room = settings.TOOLSNODE_MAX_PAGE_BYTES
    for step, history in _with_histories(steps):
        if len(page) == limit:
            return page, step.name
        text = dump(_step_json(step, history))
        room -= len(text) if text.isascii() else len(text.encode())
        if room < 0 and page:
            return page, step.name
        page.append((step.name, text))
    return page, None


def _with_histories(steps: Iterator[StepView]) -> Iterator[tuple[StepView, History]]:
    while some := list(islice(steps, _HISTORIES_A_QUERY)):
        histories = short_histories(some)
        yield from ((step, histories.get(step.name, _NO_HISTORY)) for step in some)


def _whole_history(step: StepView) -> Iterator[str]:
    start, comma = None, ""
    while True:
        page = history_page(step, start=start, newest_first=False, limit=100, characters=1_000_000)
        for result in page.results.values():
            yield comma + dump(_result_json(result))
            comma = ","
        if (start := page.next) is None:
            return


def _summary_json(
    run: Run, user: Actor, withheld: bool, waits: list[Wait], subject: str | None
) -> JsonObject:
    flow, version = versions.label_of(run.version_id)
    return {
        "id": str(run.id),
        "flow": flow,
        "version": version,
        "subject": subject,
        "status": run.status,
        "waiting_for": [wait.as_json() for wait in waits],
        "input": run.input,
        "output": run.output,
        "error": run.error,
        # It would tell a reviewer of withheld steps, and a scoped token of the operator's prices.
        "usage": usage_json(run.usage) if user.has_perm(access.READ_RUNS) else None,
        "created_at": _iso(run.created_at),
        "finished_at": _iso(run.finished_at),
        "withheld": withheld,
    }


def _step_json(step: StepView, history: History) -> JsonObject:
    return {
        "status": step.status,
        "withheld": step.withheld,
        "input": step.input,
        "output": step.output,
        "source": step.source,
        "attempts": step.attempts,
        "error": step.error,
        "proposal": step.proposal,
        "feedback": step.feedback,
        "reused_from": step.decision.get("reused_from") if step.decision else None,
        "started_at": _iso(step.started_at),
        "finished_at": _iso(step.finished_at),
        "history_count": history.count,
        "history": None if history.results is None else list(map(_result_json, history.results)),
    }


def _result_json(result: JsonObject) -> JsonObject:
    return result | {key: _iso(result[key]) for key in ("finished_at", "replaced_at")}


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="microseconds") if moment else None
