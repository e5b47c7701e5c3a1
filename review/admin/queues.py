from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from engine.admin.stale_forms import RefusesStaleForms
from review.admin.channels import ChannelInline
from review.models import DEFAULT_QUEUE, Queue
from review.tasks import access
from review.tasks.listing import open_count
from review.tasks.queue_members import changing_queues_of
from review.templatetags.review import capped


@admin.register(Queue)
class QueueAdmin(RefusesStaleForms):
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

    def related_state(self, obj: Queue) -> object:
        return list(obj.channels.order_by("pk").values_list("pk", "kind", "address", "enabled"))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        with _changing_queues_of(
            set(form.instance.members.all()) ^ set(form.cleaned_data["members"]), request
        ):
            super().save_related(request, form, formsets, change)

    def delete_model(self, request: HttpRequest, obj: Queue) -> None:
        with _changing_queues_of(obj.members.all(), request):
            super().delete_model(request, obj)

    @admin.display(description=_("open tasks"))
    def open_tasks(self, queue: Any) -> str:
        return capped(queue.open)

    @admin.display(description=_("members"))
    def member_names(self, queue: Queue) -> str:
        return ", ".join(member.get_username() for member in queue.members.all())


def warn_if_in_no_queue(request: HttpRequest, user: Any) -> None:
    if user.has_perm(access.DECIDE_TASKS) and not access.manages(user) and not user.queues.exists():
        text = gettext("The reviewer “%(name)s” is in no queue, and so gets no tasks.")
        messages.warning(request, text % {"name": user.get_username()})


@contextmanager
def _changing_queues_of(users: Iterable[Any], request: HttpRequest) -> Iterator[None]:
    users = list(users)
    with changing_queues_of(users, by=request.user):
        yield
    for user in users:
        warn_if_in_no_queue(request, user)
