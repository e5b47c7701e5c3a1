"""The requests that the flow editor's script makes. Each carries the whole text."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from pydantic import BaseModel, Field, ValidationError

from engine.core.errors import InvalidInput
from engine.core.parsing import check_parsed_size
from engine.flows import drafts
from engine.flows.editing.differences import changed_lines
from engine.flows.editing.edits import Edit, apply_edit
from engine.flows.editing.view import describe
from engine.flows.versions import as_yaml
from engine.models import Flow, FlowDraft


class EditorRequest(BaseModel):
    source: str
    seen: drafts.EditorState = drafts.EditorState()
    selected: str = ""
    edit: Edit | None = None
    note: str = Field("", max_length=500)

    @property
    def flow(self) -> Flow | None:
        return Flow.objects.filter(pk=self.seen.flow).first() if self.seen.flow else None


def _action(
    act: Callable[[HttpRequest, EditorRequest], dict[str, Any]],
) -> Callable[[HttpRequest], HttpResponse]:
    @require_POST
    @wraps(act)
    def view(request: HttpRequest) -> HttpResponse:
        try:
            check_parsed_size(request.body)
            message = EditorRequest.model_validate_json(request.body)
            return JsonResponse(act(request, message))
        except ValidationError as error:
            return JsonResponse({"detail": error.errors()[0]["msg"]}, status=422)
        except InvalidInput as error:
            return JsonResponse({"detail": str(error)}, status=422)
        except drafts.EditConflict as error:
            theirs = error.theirs
            text = theirs.source if isinstance(theirs, FlowDraft) else as_yaml(theirs)
            context = {"theirs": theirs, "hunks": changed_lines(text, message.source)}
            html = render_to_string("admin/engine/flow/overtaken.html", context)
            return JsonResponse({"html": html, "seen": asdict(error.seen), "source": text}, status=409)

    return view


@_action
def check(request: HttpRequest, message: EditorRequest) -> dict[str, Any]:
    source, selected = apply_edit(message.source, message.edit) if message.edit else (message.source, None)
    return describe(source, message.flow, message.selected if selected is None else selected)


@_action
def save(request: HttpRequest, message: EditorRequest) -> dict[str, Any]:
    return {"seen": asdict(drafts.save_draft(message.source, message.seen, user=request.user))}


@_action
def discard(request: HttpRequest, message: EditorRequest) -> dict[str, Any]:
    drafts.discard_draft(message.seen, user=request.user)
    messages.success(request, _("The draft was discarded."))
    return {"go": _page_of(message.flow)}


@_action
def changes(request: HttpRequest, message: EditorRequest) -> dict[str, Any]:
    current = (flow := message.flow) and flow.current
    context = {"hunks": changed_lines(as_yaml(current) if current else "", message.source)}
    return {"html": render_to_string("admin/engine/flow/difference.html", context)}


@_action
def publish(request: HttpRequest, message: EditorRequest) -> dict[str, Any]:
    note = message.note.replace("\0", "")
    version = drafts.publish_draft(message.source, message.seen, user=request.user, note=note)
    if version.pk == message.seen.base:
        messages.info(request, _("Nothing has changed since %s.") % version)
    else:
        admin.site.get_model_admin(Flow).log_change(request, version.flow, str(version))
        messages.success(request, _("Published %s.") % version)
    return {"go": _page_of(version.flow)}


def _page_of(flow: Flow | None) -> str:
    if flow:
        return reverse("admin:engine_flow_change", args=[flow.pk])
    return reverse("admin:engine_flow_changelist")
