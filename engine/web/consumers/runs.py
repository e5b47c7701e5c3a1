"""The sockets of the list of runs and of a run's page."""

import time
from collections.abc import Hashable

from django.template.loader import render_to_string

from engine import access
from engine.actors import Actor
from engine.core.states import ENDED
from engine.runtime import live
from engine.web.consumers._feed import Pace
from engine.web.consumers.base import LiveConsumer
from engine.web.views.listing import list_context
from engine.web.views.run import run_context

_PACE = Pace(most=10)
"""Nothing announces that a worker has died."""


class RunsConsumer(LiveConsumer):
    pace = _PACE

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
    _drawn = (-1, 0.0, "")
    """The run's revision, the time, and the timeline as it was then."""

    def audience(self) -> Hashable:
        run = access.readable_run(self.user, self.kwargs["run_id"])
        self.pace = Pace() if run.status in ENDED else _PACE
        return _rights(self.user)

    def topics(self) -> list[str]:
        return [live.run_topic(self.kwargs["run_id"])]

    def render(self) -> dict[str, str]:
        context = run_context(self.user, self.kwargs["run_id"], self.query)
        parts = ("header", "notice", "graph", "panel")
        revision, now = context["run"].revision, time.monotonic()
        # An open bar grows with the clock, which alone is no reason to send it at every rendering.
        if revision != self._drawn[0] or now - self._drawn[1] >= 10:
            self._drawn = revision, now, render_to_string("runs/_timeline.html", context)
        fragments = {f"run-{part}": render_to_string(f"runs/_{part}.html", context) for part in parts}
        return fragments | {"run-timeline": self._drawn[2]}


def _rights(user: Actor) -> Hashable:
    """Those who read every run see alike, role by role. What a reviewer sees depends on their queues."""
    reader = None if user.has_perm(access.READ_RUNS) else user.pk
    return reader, access.is_operator(user)
