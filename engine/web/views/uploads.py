"""Starting runs from a file: its upload, its preview, its progress and its results."""

from contextlib import suppress
from pathlib import PurePath
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from engine import access
from engine.actors import Actor
from engine.core.errors import Conflict, InvalidInput, NotFound, TooLarge
from engine.core.states import RunStatus
from engine.models import Flow, Upload
from engine.models.uploads import Stage
from engine.tabular import Options
from engine.tabular.wording import sentence_of
from engine.tabular.writing import download
from engine.uploads import results
from engine.uploads.cancelling import cancel_file
from engine.uploads.jobs import advance_if_small
from engine.uploads.preview import faults_of, layout_of, refusal_of
from engine.uploads.progress import Progress, retryable_runs, runs_of
from engine.uploads.receiving import read_again, readable_upload, receive
from engine.uploads.repeats import AlreadyStarted, earlier_start
from engine.uploads.starting import FlowChanged, confirm
from engine.web.forms.upload import FileOptionsForm
from engine.web.views.guard import page

MOST_LISTED = 10
MOST_COLUMNS = 12


@page
@require_http_methods(["GET", "HEAD", "POST"])
def uploads(request: HttpRequest) -> HttpResponse:
    access.require(request.user, access.READ_RUNS)
    flow, error, status = request.POST.get("flow") or request.GET.get("flow", ""), "", 200
    if request.method == "POST":
        access.require(request.user, access.OPERATE_RUNS)
        error, status = _("Choose a file."), 422
        if file := request.FILES.get("file"):
            try:
                upload = receive(flow, file, file.name or "", user=request.user)
                advance_if_small(upload.id)
                return redirect("engine:upload", upload.id)
            except NotFound as refusal:
                error = str(refusal)
            except InvalidInput as refusal:
                error = "\n".join(map(sentence_of, refusal.faults))
                status = 413 if isinstance(refusal, TooLarge) else 422
    # One that is neither checked nor due is still arriving, or its sender died.
    known = Upload.objects.exclude(stage=Stage.CHECKING, due_at=None).defer("report")
    context = {
        "flows": Flow.objects.filter(current__isnull=False).values_list("name", flat=True),
        "flow": flow,
        "error": error,
        "uploads": known.select_related("flow", "user").order_by("-created_at")[:50],
        "most_rows": settings.TOOLSNODE_MAX_FILE_ROWS,
        "most_bytes": settings.TOOLSNODE_MAX_FILE_BYTES,
    }
    return render(request, "files/list.html", context, status=status)


def upload_context(user: Actor, upload_id: UUID, progress: Progress) -> dict[str, Any]:
    """What files/_live.html needs, on the page and on its socket."""
    upload = readable_upload(user, upload_id)
    context: dict[str, Any] = {"upload": upload, "operates": user.has_perm(access.OPERATE_RUNS)}
    context["faults"] = faults_of(upload)
    if not upload.is_confirmed:
        return context
    counts = progress.tick(upload)
    unstarted = RunStatus.CANCELLED if upload.is_cancelled else RunStatus.QUEUED
    counts[unstarted] += upload.good_rows - upload.started_rows
    runs = runs_of(upload).only("status", "input", "output", "error")
    needy = [RunStatus.FAILED, RunStatus.WAITING]
    return context | {
        "counts": [(status.value, counts[status]) for status in reversed(RunStatus) if counts[status]],
        "unfinished": (unfinished := counts["queued"] + counts["running"] + counts["waiting"]),
        "finished": upload.good_rows - unfinished,
        "queued": counts["queued"],
        "retryable": counts["failed"]
        and upload.stage != Stage.CANCELLING
        and retryable_runs(upload).exists(),
        "first": runs[:MOST_LISTED],
        "needy": [run for each in needy if counts[each] for run in runs.filter(status=each)[:MOST_LISTED]],
    }


@page
@require_safe
def upload(request: HttpRequest, upload_id: UUID) -> HttpResponse:
    context = upload_context(request.user, upload_id, Progress())
    upload = context["upload"]
    if upload.stage != Stage.CHECKING:
        context |= {"layout": layout_of(upload), "refusal": refusal_of(upload)}
    if upload.stage == Stage.CHECKED:
        fields = list(upload.report.get("fields", ()))[:MOST_COLUMNS]
        sample = [
            (line, [row.get(key, "") for key in fields]) for line, row in upload.report.get("sample", ())
        ]
        context |= {"fields": fields, "sample": sample, "earlier": earlier_start(upload)}
        context["form"] = None if upload.documents else FileOptionsForm(upload)
    return render(request, "files/upload.html", context)


@page
@require_POST
def reread(request: HttpRequest, upload_id: UUID) -> HttpResponse:
    access.require(request.user, access.OPERATE_RUNS)
    upload = readable_upload(request.user, upload_id)
    form = FileOptionsForm(upload, request.POST)
    try:
        if request.POST.get("revision") != str(upload.revision) or not form.is_valid():
            raise Conflict(_("The file has been read again since that preview. Look at it once more."))
        if upload.documents:
            upload.documents["repeats"] = "repeats" in request.POST
        read_again(upload, form.options(), user=request.user)
        advance_if_small(upload_id)
    except (Conflict, InvalidInput) as error:
        messages.error(request, str(error))
    return redirect("engine:upload", upload_id)


@page
@require_POST
def start(request: HttpRequest, upload_id: UUID) -> HttpResponse:
    upload = readable_upload(request.user, upload_id)
    seen = upload.revision if request.POST.get("revision") == str(upload.revision) else -1
    earlier = earlier_start(upload)
    again = earlier.pk if earlier and request.POST.get("again") == str(earlier.pk) else None
    try:
        confirm(upload_id, seen, skip_bad_rows="skip" in request.POST, again=again, user=request.user)
    except AlreadyStarted:
        if upload.documents:
            messages.error(
                request, _("Nothing was started: the flow has already run some of these documents.")
            )
            _check_again(upload, request.user)
        else:
            messages.error(request, _("Nothing was started. Confirm that these rows should run again."))
    except (Conflict, InvalidInput) as error:
        messages.error(request, str(error))
        if isinstance(error, FlowChanged):
            _check_again(upload, request.user)
    advance_if_small(upload_id)
    return redirect("engine:upload", upload_id)


def _check_again(upload: Upload, user: Actor) -> None:
    with suppress(Conflict):  # A second click got there first.
        read_again(upload, Options(**upload.options | {"columns": {}}), user=user)


@page
@require_POST
def cancel(request: HttpRequest, upload_id: UUID) -> HttpResponse:
    cancel_file(readable_upload(request.user, upload_id).id, user=request.user)
    return redirect("engine:upload", upload_id)


@page
@require_safe
def download_results(request: HttpRequest, upload_id: UUID, format: str) -> HttpResponseBase:
    upload = readable_upload(request.user, upload_id)
    name = f"{PurePath(upload.name).stem}-results"
    if not upload.is_confirmed or format not in ("csv", "jsonl"):
        raise NotFound(_("The file has no such results."))
    if format == "jsonl":
        return download(request, results.records(upload), "jsonl", [], name=name)
    columns, rows = results.table(upload)
    return download(request, rows, "csv", columns, name=name, bom=True)
