"""The socket of the home page."""

from collections.abc import Hashable

from django.template.loader import render_to_string
from django.urls import path

from engine import access
from engine.runtime import live
from engine.web.consumers import LiveConsumer, RenderInterval
from review.tasks.access import readable_queues
from toolsnode_site.operations.overview import overview


class HomeConsumer(LiveConsumer):
    """However many copies are open, a process reads the figures at most once in two seconds."""

    interval = RenderInterval(min_seconds=2, max_seconds=3)

    def audience(self) -> Hashable:
        access.require(self.user, access.READ_RUNS)
        queues = readable_queues(self.user)
        return None if queues is None else tuple(queues)

    def topics(self) -> list[str]:
        return [live.RUNS]

    def render(self) -> dict[str, str]:
        return {"overview": render_to_string("home/_overview.html", overview(self.user))}


websocket_urlpatterns = [path("ws/home/", HomeConsumer.as_asgi())]
