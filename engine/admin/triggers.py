"""Schedules, inbound webhooks and callbacks in the admin."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from engine import outbox
from engine.admin.stale_forms import RefusesStaleForms
from engine.models import Callback, Flow, InboundWebhook, Schedule
from engine.triggers.saving import record_trigger, save_trigger
from engine.web.forms.destinations import DestinationForm, signing_secret
from engine.web.forms.triggers import InboundWebhookForm, ScheduleForm

_EVENT = ["event", "event_key", "event_data"]
_SECRET = [signing_secret, "secret_credential", "replace_secret"]


class _LoggedAdmin(RefusesStaleForms):
    actions = None

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "flow":
            kwargs["queryset"] = Flow.objects.filter(current__isnull=False)
        if db_field.is_relation:  # A plain list, without the buttons that edit or delete what is chosen.
            return db_field.formfield(**kwargs)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        save_trigger(obj, form.changed_data, by=request.user, attachments=getattr(form, "attachments", ()))

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        record_trigger("trigger.deleted", obj, request.user)
        super().delete_model(request, obj)


@admin.register(Schedule)
class ScheduleAdmin(_LoggedAdmin):
    form = ScheduleForm
    fields = [
        "name",
        "flow",
        "user",
        "cron",
        "time_zone",
        "input",
        "enabled",
        "next_at",
        "last_at",
        "outcome",
    ]
    readonly_fields = ["next_at", "last_at", "outcome"]
    list_display = ["name", "flow", "cron", "time_zone", "enabled", "next_at", "outcome"]

    @admin.display(description=_("last outcome"))
    def outcome(self, schedule: Schedule) -> str:
        if schedule.last_run:
            url = reverse("engine:run", args=[schedule.last_run])
            return format_html('<a href="{}">{}</a>', url, _("Started a run"))
        return schedule.last_error or "-"

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)  # A new class for each request.
        form.editor = request.user
        return form


@admin.register(InboundWebhook)
class InboundWebhookAdmin(_LoggedAdmin):
    form = InboundWebhookForm
    fields = ["name", "flow", *_EVENT, "user", "enabled", "url", *_SECRET]  # type: ignore[list-item]
    readonly_fields = ["url", signing_secret]  # type: ignore[list-item]
    list_display = ["name", "flow", "event", "user", "enabled", "url"]

    @admin.display(description=_("address"))
    def url(self, webhook: InboundWebhook) -> str:
        return outbox.link(f"/api/v1/hooks/{webhook.name}") if webhook.pk else "-"


@admin.register(Callback)
class CallbackAdmin(_LoggedAdmin):
    form = DestinationForm
    fields = ["flow", "address", "enabled", *_SECRET]  # type: ignore[list-item]
    readonly_fields = [signing_secret]  # type: ignore[list-item]
    list_display = ["__str__", "address", "enabled"]
    list_select_related = ["flow"]
