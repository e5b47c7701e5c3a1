"""The outbox in the admin: what waits, what failed and why."""

from functools import cached_property
from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from engine import outbox
from engine.models import Message

_MOST_LISTED = 10_000


class _Newest(Paginator):  # type: ignore[type-arg]
    @cached_property
    def count(self) -> int:
        return int(self.object_list[:_MOST_LISTED].count())  # type: ignore[call-arg,attr-defined,unused-ignore]


@admin.register(Message)
class MessageAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["queued_at", "to", "event", "status", "problem"]
    readonly_fields = ["key", "to", "event", "status", "queued_at", "attempts", "due_at", "problem"]
    exclude = ["lane", "body", "error"]
    list_filter = ["status"]
    ordering = ["-id"]
    sortable_by = ()
    paginator = _Newest
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    actions = ["send_again"]

    @admin.display(description=_("last error"))
    def problem(self, message: Message) -> str:
        """The message's error. A column named `error` would get the CSS class of a form's errors."""
        return message.error

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": _("Outbox")})

    def get_queryset(self, request: HttpRequest) -> QuerySet[Message]:
        return super().get_queryset(request).defer("body", "sources")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None and super().has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.action(description=_("Try the selected messages again now"), permissions=["change"])
    def send_again(self, request: HttpRequest, selected: QuerySet[Message]) -> None:
        count = outbox.send_again(selected)
        self.message_user(request, ngettext("%d message is due.", "%d messages are due.", count) % count)
