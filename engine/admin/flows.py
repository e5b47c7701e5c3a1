"""Flows in the admin: a list, and the editor's page and routes."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth.decorators import permission_required
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import get_object_or_404, render
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from engine import access, audit_log
from engine.admin import flow_deletion, flow_editor, flow_test_runs, flow_versions
from engine.core.values import JsonObject
from engine.flows.drafts import EditorState
from engine.flows.editing.view import describe, palette
from engine.flows.versions import as_yaml
from engine.models import Flow, FlowDraft
from engine.web.views.guard import page

_Base = admin.ModelAdmin[Flow] if TYPE_CHECKING else admin.ModelAdmin
_STARTER = """\
name: my_flow
input_schema:
  type: object
  properties:
    text: {type: string}
  required: [text]
nodes: {}
"""


@admin.register(Flow)
class FlowAdmin(_Base):  # type: ignore[misc,valid-type,unused-ignore]
    list_display = ["name", "version", "published", "publisher"]
    list_select_related = ["current__published_by"]
    search_fields = ["name"]
    actions = None

    @admin.display(description=gettext_lazy("Version"), ordering="current__number")
    def version(self, flow: Flow) -> object:
        return flow.current and flow.current.number

    @admin.display(description=gettext_lazy("Published"), ordering="current__published_at")
    def published(self, flow: Flow) -> object:
        return flow.current and flow.current.published_at

    @admin.display(description=gettext_lazy("Published by"))
    def publisher(self, flow: Flow) -> object:
        return flow.current and flow.current.published_by

    def get_queryset(self, request: HttpRequest) -> QuerySet[Flow]:
        return Flow.objects.filter(current__isnull=False)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(access.PUBLISH_FLOWS)

    def has_delete_permission(self, request: HttpRequest, obj: Flow | None = None) -> bool:
        return self.has_add_permission(request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django's own walk would stop at the flow's reference to its current version.
        (flow,) = objs
        if request.method == "POST":  # Locked first, so that nothing comes to need it after the check.
            Flow.objects.select_for_update().filter(pk=flow.pk).first()
        return flow_deletion.deleted_with(flow), {}, set(), flow_deletion.reasons_to_keep(flow)

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
        refused = request.method == "POST"
        context |= {"opts": self.opts, "title": _("Delete flow"), "is_nav_sidebar_enabled": False}
        return render(request, "admin/engine/flow/delete.html", context, status=409 if refused else 200)

    def delete_model(self, request: HttpRequest, obj: Flow) -> None:
        # Of two requests at once, the second waits for the row, and then finds it gone.
        if Flow.objects.filter(pk=obj.pk).update(current=None):
            triggers = [str(each) for each in flow_deletion.triggers_of(obj)]
            facts: JsonObject = {"versions": obj.versions.count(), "triggers": triggers or None}
            audit_log.record("flow.deleted", request.user, flow=obj.name, **facts)
            obj.delete()

    def get_urls(self) -> list[URLPattern]:
        views: dict[str, Callable[..., HttpResponse]] = {
            "check/": flow_editor.check,
            "save/": flow_editor.save,
            "discard/": flow_editor.discard,
            "changes/": flow_editor.changes,
            "publish/": flow_editor.publish,
            "test/": flow_test_runs.start,
            "test/<uuid:run_id>/": flow_test_runs.answer,
            "test/<uuid:run_id>/event/": flow_test_runs.give_event,
            "<int:flow_id>/versions/": flow_versions.versions,
            "<int:flow_id>/rollback/": flow_versions.rollback,
        }
        may_publish = permission_required(access.PUBLISH_FLOWS, raise_exception=True)
        own = [
            path(
                route,
                self.admin_site.admin_view(page(may_publish(view))),
                name=f"engine_flow_{view.__name__}",
            )
            for route, view in views.items()
        ]
        return [*own, *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        drafts = FlowDraft.objects.select_related("saved_by").defer("source").order_by("-saved_at")
        context = {"drafts": drafts if self.has_add_permission(request) else (), "title": _("Flows")}
        response: HttpResponse = super().changelist_view(request, context)
        return response

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        if request.method == "POST":
            return HttpResponseNotAllowed(["GET", "HEAD"])
        flow = self.get_object(request, unquote(object_id)) if object_id else None
        if object_id and flow is None:
            raise Http404
        draft, number = (
            FlowDraft.objects.filter(flow=flow).first() if flow else None,
            request.GET.get("draft", ""),
        )
        if not flow and number.isdecimal():
            draft = get_object_or_404(FlowDraft, flow=None, pk=number[:18])
        published = as_yaml(flow.current) if flow else None
        if draft:
            source, seen = draft.source, EditorState(draft.flow_id, draft.pk, draft.stamp, draft.base_id)
        else:
            source, seen = (
                published or _STARTER,
                EditorState(flow.pk, base=flow.current_id) if flow else EditorState(),
            )
        context = self.admin_site.each_context(request) | {
            "title": flow.name if flow else _("New flow"),
            "opts": self.opts,
            "is_nav_sidebar_enabled": False,
            "flow": flow,
            "draft": draft,
            "start": {"seen": asdict(seen), "view": describe(source, flow, "")},
            "tools": palette(),
            "sub_flows": self.get_queryset(request).exclude(pk=seen.flow or 0).values_list("name", flat=True),
        }
        return render(request, "admin/engine/flow/editor.html", context)
