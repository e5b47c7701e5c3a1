"""The list of runs, and retrying a selection of them or those of a file."""

import secrets
from typing import Any, Literal
from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.db.models import QuerySet, TextField
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from engine import access
from engine.actors import Actor
from engine.core.errors import Forbidden, InvalidInput, NotFound
from engine.core.states import RunStatus
from engine.flows.versions import label_of
from engine.models import Flow, Run, Upload
from engine.runs.queries import list_runs
from engine.runs.stored_steps import load_start
from engine.runs.waiting import runs_awaiting_events
from engine.sql.step_reads import START_CHARACTERS
from engine.transitions import UnconfirmedRetry, retry_failed_runs
from engine.uploads.progress import retryable_runs
from engine.uploads.receiving import started_upload
from engine.web.rendering.icons import LOOKS
from engine.web.views.guard import page

_RESULTS_KEPT = 5
MOST_RETRIED = 500
"""How many of a file's runs one request retries. The page of results offers to retry the next ones."""


def list_context(user: Actor, query: QueryDict) -> dict[str, Any]:
    """What runs/_table.html needs, on the page and on its socket."""
    filters: dict[str, Any] = {key: query.get(key) or None for key in ("flow", "status", "cursor")}
    filters["rejected"] = {"true": True, "false": False}.get(query.get("rejected", ""))
    filters["search"] = query.get("q", "").strip() or None
    context = {**filters, "query": query, "operates": user.has_perm(access.OPERATE_RUNS)}
    try:
        context["file"] = started_upload(user, file_id) if (file_id := query.get("file")) else None
        found = list_runs(user, file=context["file"], **filters)
    except (InvalidInput, Forbidden, NotFound) as error:
        return context | {"error": error}
    context["awaiting_events"] = runs_awaiting_events(
        [run for run in found.items if found.visibility[run.id].everything]
    )
    for run in found.items:  # A template cannot look a run up in a dictionary.
        vars(run)["subject"] = found.subjects.get(run.id)
    return context | {"rows": [(run, *label_of(run.version_id)) for run in found.items], "older": found.next}


@page
@require_safe
def runs(request: HttpRequest) -> HttpResponse:
    context = list_context(request.user, request.GET)
    flows = Flow.objects.all() if request.user.has_perm(access.READ_FLOWS) else Flow.objects.none()
    context["flows"] = flows.values_list("name", flat=True)
    context["statuses"] = [(status.value, _(LOOKS[status].word)) for status in RunStatus]
    return render(request, "runs/list.html", context, status=422 if "error" in context else 200)


@page
@require_http_methods(["GET", "HEAD", "POST"])
def retry(request: HttpRequest) -> HttpResponse:
    """A POST retries, and redirects to its results. The session keeps them, so that they can be reopened."""
    access.require(request.user, access.OPERATE_RUNS)
    kept = request.session.get("retries", {})
    file_id = request.POST.get("file") or request.GET.get("file")
    file = started_upload(request.user, file_id) if file_id else None
    after = _run_ids([each for each in [request.POST.get("after") or request.GET.get("after")] if each])
    if request.method == "POST":
        # A run to confirm is one field, `ID:PREVIEW`, because a form may have only so many fields.
        posted = [each.partition(":") for each in request.POST.getlist("run")]
        key, ids = secrets.token_urlsafe(8), _run_ids([id for id, _colon, _preview in posted])
        previews = {id: preview for id, _colon, preview in posted if preview}
        if file and "file" in request.POST:
            ids = list(_failed_after(file, after)[:MOST_RETRIED])
            after = ids[-1:] or after
        results = _retry(request, ids, previews)
        request.session["retries"] = dict([*kept.items(), (key, results)][-_RESULTS_KEPT:])
        query = {"results": key} | ({"file": file.id, "after": after[0] if after else ""} if file else {})
        if version := _version(request):
            query["version"] = version
        return redirect(f"{request.path}?{urlencode(query)}")
    if (results := kept.get(request.GET.get("results"))) is None:
        return redirect(f"{reverse('engine:runs')}?status=failed")
    ids = [UUID(result["id"]) for result in results]
    start = Left("input", START_CHARACTERS, output_field=TextField())
    found = Run.objects.select_related("flow").only("status", "flow__name").annotate(start=start).in_bulk(ids)
    rows = [
        result | {"id": id, "run": (run := found.get(id)), "input": run and load_start(run.start)}
        for id, result in zip(ids, results, strict=True)
    ]
    context = {
        "results": rows,
        "file": file,
        "after": after[0] if after else "",
        "more": _failed_after(file, after).count() if file else 0,
        "retried": sum(row["refusal"] is None for row in rows),
        "held_back": [
            f"{row['id']}:{row['preview']}" for row in rows if row.get("preview") and _has_failed(row["run"])
        ],
    }
    return render(request, "runs/retried.html", context)


def _run_ids(texts: list[str]) -> list[UUID]:
    try:
        return [forms.UUIDField().clean(each) for each in texts]
    except forms.ValidationError:
        raise NotFound(_("One of these is not the id of a run.")) from None


def _failed_after(file: Upload, after: list[UUID]) -> "QuerySet[Run, UUID]":
    runs = retryable_runs(file)
    return (runs.filter(id__gt=after[0]) if after else runs).values_list("id", flat=True)


def _version(request: HttpRequest) -> Literal["latest"] | None:
    return "latest" if request.POST.get("version") == "latest" else None


def _retry(request: HttpRequest, ids: list[UUID], previews: dict[str, str]) -> list[dict[str, Any]]:
    refusals = retry_failed_runs(
        ids,
        version=_version(request),
        confirm_effects="confirm" in request.POST,
        previews=previews,
        user=request.user,
    )
    return [
        {
            "id": str(id),
            "refusal": why and _refusal(why),
            "preview": why.preview if isinstance(why, UnconfirmedRetry) else None,
        }
        for id, why in refusals.items()
    ]


def _refusal(why: Exception) -> str:
    if not isinstance(why, UnconfirmedRetry):
        return str(why)
    risks = {
        _("This may repeat the side effects of %(steps)s."): why.repeated_names,
        _("This may change the side effects of %(steps)s after their approval."): why.changed_names,
    }
    return " ".join(risk % {"steps": steps} for risk, steps in risks.items() if steps)


def _has_failed(run: Run | None) -> bool:
    return run is not None and run.status == RunStatus.FAILED
