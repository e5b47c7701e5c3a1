"""The sockets that keep the inbox and a task's page current. They change nothing."""

from collections.abc import Hashable, Mapping, Sequence

from django.template.loader import render_to_string
from django.urls import path

from engine.web.consumers import LiveConsumer
from review.tasks import access
from review.tasks.filters import Filters
from review.tasks.listing import parse_cursor
from review.tasks.queues import ALL_QUEUES_TOPIC, queue_topic
from review.web.inbox import read_inbox


class InboxConsumer(LiveConsumer):
    def audience(self) -> Hashable:
        queues = access.readable_queues(self.user)
        access.narrowed(queues, self.query.get("queue"))
        parse_cursor(self.query.get("cursor"))
        Filters.of(self.query)
        return (
            self.user.pk,
            self.user.has_perm(access.DECIDE_TASKS),
            None if queues is None else tuple(queues),
        )

    def topics(self) -> Sequence[str]:
        queues = access.readable_queues(self.user)
        return [ALL_QUEUES_TOPIC] if queues is None else [queue_topic(name) for name in queues]

    def render(self) -> Mapping[str, str]:
        inbox = read_inbox(
            self.user,
            queue=self.query.get("queue", ""),
            cursor=self.query.get("cursor", ""),
            filters=Filters.of(self.query),
        )
        return {
            "inbox-tabs": render_to_string("review/inbox/_tabs.html", {"inbox": inbox}),
            "inbox-tasks": render_to_string("review/inbox/_tasks.html", {"inbox": inbox}),
        }


class TaskConsumer(LiveConsumer):
    """Tells whoever has a task open that it was decided, closed or claimed by someone else."""

    def audience(self) -> Hashable:
        self._queue = access.readable_task(self.user, self.kwargs["task_id"], brief=True).queue_id
        return int(self.user.pk)

    def topics(self) -> Sequence[str]:
        return [queue_topic(self._queue)]

    def render(self) -> Mapping[str, str]:
        task = access.readable_task(self.user, self.kwargs["task_id"], brief=True)
        context = {"task": task, "user": self.user}
        return {f"state-{task.pk}": render_to_string("review/task/_state.html", context)}


websocket_urlpatterns = [
    path("ws/inbox/", InboxConsumer.as_asgi()),
    path("ws/inbox/<int:task_id>/", TaskConsumer.as_asgi()),
]
