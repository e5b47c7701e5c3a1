"""The audit log in the admin. It pages by id and counts nothing, so its size does not slow it."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from engine.audit_log import EVENTS
from engine.core.values import dump
from engine.models import AuditEntry

PAGE_SIZE = 100


class AuditLogFilters(forms.Form):
    event = forms.ChoiceField(label=_("Event"), choices=[("", _("Any")), *EVENTS.items()], required=False)
    actor = forms.CharField(label=_("Who"), required=False)
    flow = forms.CharField(label=_("Flow"), required=False)
    run = forms.UUIDField(label=_("Run"), required=False)
    subject = forms.CharField(label=_("Subject"), required=False)
    until = forms.DateTimeField(label=_("Up to"), required=False, widget=forms.DateInput({"type": "date"}))
    before = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)

    def entries(self) -> QuerySet[AuditEntry]:
        if not self.is_valid():
            return AuditEntry.objects.none()
        wanted = {name: value for name, value in self.cleaned_data.items() if value}
        if before := wanted.pop("before", None):
            wanted["id__lt"] = before
        if (until := wanted.pop("until", None)) and until.year < 9999:
            # As a bound on the id, a date works with the index of any other filter.
            earlier = AuditEntry.objects.filter(at__lt=until + timedelta(days=1)).order_by("-at", "-id")
            wanted["id__lte"] = earlier.values_list("id", flat=True).first() or 0
        return AuditEntry.objects.filter(**wanted).order_by("-id")


@admin.register(AuditEntry)
class AuditLogAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.changelist_view)
        return [path("", view, name="engine_auditentry_changelist")]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        filters = AuditLogFilters(request.GET)
        entries = list(filters.entries()[: PAGE_SIZE + 1])
        context = self.admin_site.each_context(request) | {
            "title": _("Audit log"),
            "opts": self.opts,
            "filters": filters,
            "rows": [
                (each, EVENTS.get(each.event, each.event), _facts(each)) for each in entries[:PAGE_SIZE]
            ],
            "older": entries[PAGE_SIZE:] and entries[PAGE_SIZE - 1].pk,
        }
        return render(request, "admin/engine/auditentry/log.html", context)


def _facts(entry: AuditEntry) -> list[tuple[str, str]]:
    return [(key.replace("_", " "), _shown(value)) for key, value in entry.details.items()]


def _shown(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"from", "to"}:
        return f"{_shown(value['from'])} → {_shown(value['to'])}"
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "—"
    return value if isinstance(value, str) else dump(value)
