"""The sockets of the list of runs and of a run's page."""

import time
from collections.abc import Hashable

from django.template.loader import render_to_string

from engine import access
from engine.actors import Actor
from engine.core.states import ENDED
from engine.runtime import live
from engine.web.consumers._feed import RenderInterval
from engine.web.consumers.base import LiveConsumer
from engine.web.views.listing import list_context
from engine.web.views.run import run_context

_INTERVAL = RenderInterval(max_seconds=10)
"""Renders at least every 10 seconds, because no topic announces that a worker has died."""


class RunsConsumer(LiveConsumer):
    interval = _INTERVAL

    def audience(self) -> Hashable:
        return _rights(self.user)

    def topics(self) -> list[str]:
        return [live.RUNS]

    def render(self) -> dict[str, str]:
        return {
            "run-table": render_to_string("runs/_table.html", list_context(self.user, self.query)),
            "runs-notice": render_to_string("runs/_list_notice.html"),
        }


class RunConsumer(LiveConsumer):
    _cached_timeline = (-1, 0.0, "")
    """The run's revision, the time, and the timeline as it was then."""

    def audience(self) -> Hashable:
        run = access.readable_run(self.user, self.kwargs["run_id"])
        self.interval = RenderInterval() if run.status in ENDED else _INTERVAL
        return _rights(self.user)

    def topics(self) -> list[str]:
        return [live.run_topic(self.kwargs["run_id"])]

    def render(self) -> dict[str, str]:
        context = run_context(self.user, self.kwargs["run_id"], self.query)
        parts = ("header", "notice", "graph", "panel")
        revision, now = context["run"].revision, time.monotonic()
        # An open bar grows with the clock, which alone is no reason to send it at every rendering.
        if revision != self._cached_timeline[0] or now - self._cached_timeline[1] >= 10:
            self._cached_timeline = revision, now, render_to_string("runs/_timeline.html", context)
        fragments = {f"run-{part}": render_to_string(f"runs/_{part}.html", context) for part in parts}
        return fragments | {"run-timeline": self._cached_timeline[2]}


def _rights(user: Actor) -> Hashable:
    """What a rendering depends on. Users who may read every run share one with others of their role.

    A reviewer gets their own, because what they see depends on their queues.
    """
    reader = None if user.has_perm(access.READ_RUNS) else user.pk
    return reader, access.is_operator(user)
