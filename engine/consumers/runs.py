"""The sockets of the list of runs and of a run's page."""

from collections.abc import Hashable
from typing import Any

from django.template.loader import render_to_string

from engine import access, live
from engine.consumers._feed import Pace
from engine.consumers.base import LiveConsumer
from engine.views.listing import list_context
from engine.views.run import run_context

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
    pace = _PACE

    def audience(self) -> Hashable:
        access.readable_run(self.user, self.kwargs["run_id"])
        return _rights(self.user)

    def topics(self) -> list[str]:
        return [live.run_topic(self.kwargs["run_id"])]

    def render(self) -> dict[str, str]:
        context = run_context(self.user, self.kwargs["run_id"], self.query)
        parts = ("header", "notice", "graph", "timeline", "panel")
        return {f"run-{part}": render_to_string(f"runs/_{part}.html", context) for part in parts}


def _rights(user: Any) -> Hashable:
    """Those who read every run see alike, role by role. What a reviewer sees depends on their queues."""
    reader = None if user.has_perm(access.READ_RUNS) else user.pk
    return reader, user.has_perm(access.OPERATE_RUNS), access.sees_tracebacks(user)
