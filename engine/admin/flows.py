"""Flows in the admin: a list, and an editor that publishes through `engine.flows`."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from engine import access
from engine.core.compiler import sub_flow_names
from engine.forms.flow import FlowForm
from engine.models import Flow, FlowVersion

_Base = admin.ModelAdmin[Flow] if TYPE_CHECKING else admin.ModelAdmin
VERSIONS_A_PAGE = 10


@admin.register(Flow)
class FlowAdmin(_Base):  # type: ignore[misc,valid-type,unused-ignore]
    list_display = ["name", "current__number", "current__published_at", "publisher"]
    list_select_related = ["current__published_by"]
    search_fields = ["name"]
    actions = None

    @admin.display(description=gettext_lazy("Published by"))
    def publisher(self, flow: Flow) -> object:
        return flow.current and flow.current.published_by

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(access.PUBLISH_FLOWS)

    def has_delete_permission(self, request: HttpRequest, obj: Flow | None = None) -> bool:
        return self.has_add_permission(request) and not (obj and _is_in_use(obj))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django's own walk would stop at the flow's reference to its current version.
        versions = FlowVersion.objects.filter(flow__in=objs).select_related("flow").only("number", "flow")
        return [*map(str, objs), [str(version) for version in versions]], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Flow) -> None:
        Flow.objects.filter(pk=obj.pk).update(current=None)
        obj.delete()

    def get_urls(self) -> list[URLPattern]:
        check = path("check/", self.admin_site.admin_view(self.check_view), name="engine_flow_check")
        return [check, *super().get_urls()]

    def check_view(self, request: HttpRequest) -> HttpResponse:
        """The faults and the graph of what has been typed so far."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        name = request.POST.get("flow")
        form = FlowForm(self.get_object(request, name) if name else None, request.POST)
        return render(request, "admin/engine/flow/checked.html", {"form": form})

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        flow = self.get_object(request, unquote(object_id)) if object_id else None
        if object_id and flow is None:
            raise Http404
        form = FlowForm(flow, request.POST or None)
        if form.is_bound and (version := form.publish(request.user)):
            if flow and version.pk == flow.current_id:
                unchanged = _("The definition is still that of %s. Comments alone make no new version.")
                messages.warning(request, unchanged % version)
            else:
                (self.log_change if flow else self.log_addition)(request, version.flow, str(version))
                messages.success(request, _("Published %s.") % version)
                return redirect("admin:engine_flow_change", version.flow_id)
        versions = FlowVersion.objects.filter(flow=flow).select_related("published_by").order_by("-number")
        context = self.admin_site.each_context(request) | {
            "title": flow.name if flow else _("New flow"),
            "opts": self.opts,
            "flow": flow,
            "form": form,
            "deletable": flow and self.has_delete_permission(request, flow),
            "versions": Paginator(versions, VERSIONS_A_PAGE).get_page(request.GET.get("page")),
        }
        status = 409 if form.overtaken else 422 if form.is_bound and form.faults else 200
        return render(request, "admin/engine/flow/editor.html", context, status=status)


def _is_in_use(flow: Flow) -> bool:
    """Whether it has runs, or was ever another flow's sub-flow, so that a run may have pinned it."""
    if flow.runs.exists():
        return True
    others = FlowVersion.objects.exclude(flow=flow).values_list("definition", flat=True)
    return any(flow.name in sub_flow_names(each) for each in others.iterator())
