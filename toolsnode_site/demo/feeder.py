"""Starts sample runs, so that the inbox fills and the graphs move."""

import logging
import threading
from collections.abc import Iterator
from itertools import cycle, islice

from django.db import DatabaseError, connection

from engine.core.errors import ToolsNodeError
from engine.core.states import RunStatus
from engine.core.values import JsonObject
from engine.models import Run
from engine.transitions import start_run
from toolsnode_site.demo.samples import table
from toolsnode_site.models import User

logger = logging.getLogger(__name__)

AT_ONCE = 24
SECONDS_BETWEEN = 4
MOST_UNFINISHED = 30
MOST_RUNS = 500

_TURNS = ["moderation", "moderation", "briefing", "moderation", "moderation", "refund_assistant"]
_INPUTS = {"moderation": "comments", "briefing": "questions", "refund_assistant": "requests"}


class Feeder(threading.Thread):
    """Starts sample runs. It pauses while many are unfinished, and ends after `MOST_RUNS`."""

    def __init__(self, flows: list[str], user: User) -> None:
        super().__init__(name="demo-feeder", daemon=True)
        self._flows, self._user = flows, user
        self._stopped = threading.Event()

    def stop(self) -> None:
        self._stopped.set()

    def run(self) -> None:
        for index, (flow, values) in enumerate(islice(self._samples(), MOST_RUNS)):
            if self._stopped.wait(0 if index < AT_ONCE else SECONDS_BETWEEN):
                break
            try:
                while self._unfinished() >= MOST_UNFINISHED:
                    if self._stopped.wait(SECONDS_BETWEEN):
                        return
                start_run(flow, values, user=self._user)
            except (ToolsNodeError, DatabaseError) as error:
                logger.warning("The demo could not start a run of %s: %s", flow, error)
            finally:
                connection.close()

    def _samples(self) -> Iterator[tuple[str, JsonObject]]:
        rows = {flow: cycle(table(_INPUTS[flow])) for flow in self._flows if flow in _INPUTS}
        return ((flow, next(rows[flow])) for flow in cycle([flow for flow in _TURNS if flow in rows]))

    def _unfinished(self) -> int:
        unfinished = [RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.WAITING]
        return Run.objects.filter(flow__name__in=self._flows, status__in=unfinished).count()
