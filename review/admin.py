from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from review.auditing import AuditsMembers
from review.listing import open_count
from review.models import DEFAULT_QUEUE, Queue
from review.notices.admin import ChannelInline
from review.templatetags.review import capped

_Admin = admin.ModelAdmin[Queue] if TYPE_CHECKING else admin.ModelAdmin


@admin.register(Queue)
class QueueAdmin(AuditsMembers, _Admin):  # type: ignore[misc,valid-type,unused-ignore]
    fields = ["name", "members", "guidelines", "undo_seconds"]
    inlines = [ChannelInline]
    filter_horizontal = ["members"]
    list_display = ["name", "open_tasks", "member_names"]
    search_fields = ["name"]
    actions = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Queue]:
        return Queue.objects.annotate(open=open_count()).prefetch_related("members")

    def get_readonly_fields(self, request: HttpRequest, obj: Queue | None = None) -> list[str]:
        return ["name"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Queue | None = None) -> bool:
        in_use = obj is not None and (obj.name == DEFAULT_QUEUE or obj.tasks.exists())
        return not in_use and super().has_delete_permission(request, obj)

    @admin.display(description=_("open tasks"))
    def open_tasks(self, queue: Any) -> str:
        return capped(queue.open)

    @admin.display(description=_("members"))
    def member_names(self, queue: Queue) -> str:
        return ", ".join(member.get_username() for member in queue.members.all())
