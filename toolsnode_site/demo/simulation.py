"""Gives the quality page a sample: real runs of the classifier, whose audits a program decides."""

import logging
import threading
from contextlib import suppress
from typing import Self

from django.db import DatabaseError, connection, transaction

from engine.actors import SYSTEM
from engine.core.errors import Conflict, ToolsNodeError
from engine.core.scheduling.answers import Answer
from engine.core.states import Action, RunStatus
from engine.models import Flow, FlowVersion, Run
from engine.transitions import start_runs
from review.models import IS_OPEN, Task
from review.quality import Certificate, certify
from review.tasks.deciding import decide
from toolsnode_site.demo.flows import NOTE, publish_sample
from toolsnode_site.demo.samples import table
from toolsnode_site.models import User

logger = logging.getLogger(__name__)

FLOW, NODE = "comment_audit", "classify"
MAX_ERROR = 0.1
"""What 150 labels can support. A target of 2% takes 313 or more."""
COMMENT = "Simulated: the demo gave the sample file's label in a reviewer's place."


class Simulation(threading.Thread):
    """Decides the demo's audits in the background, going on from where an earlier demo stopped."""

    def __init__(self) -> None:
        super().__init__(name="demo-simulation", daemon=True)
        self._labels = {row["text"]: row["label"] for row in table("audited_comments")}
        self._stopped = threading.Event()

    @classmethod
    def set_up(cls, user: User) -> Self:
        """Each text is run once only, however often the demo starts: a repeat is no new evidence."""
        simulation = cls()
        with transaction.atomic():
            if not Flow.objects.filter(name=FLOW).exists():
                publish_sample(FLOW)
                start_runs(FLOW, [{"text": text} for text in simulation._labels], user=user)
        return simulation

    def stop(self) -> None:
        self._stopped.set()

    def run(self) -> None:
        try:
            own = FlowVersion.objects.filter(flow__name=FLOW, number=1, note=NOTE, published_by=None).first()
            if own and not Certificate.objects.filter(flow=own.flow_id).exists() and self._review(own):
                certify(FLOW, NODE, MAX_ERROR, user=SYSTEM)
        except (ToolsNodeError, DatabaseError) as error:
            logger.warning("The demo could not simulate its audits: %s", error)
        finally:
            connection.close()

    def _review(self, version: FlowVersion) -> bool:
        """False if it was stopped first."""
        runs = Run.objects.filter(flow=version.flow_id, version=version)
        while runs.filter(status__in=[RunStatus.QUEUED, RunStatus.RUNNING]).exists():
            if self._stopped.wait(0.2):
                return False
        for task in Task.objects.filter(IS_OPEN, run__in=runs).order_by("id"):
            if self._stopped.is_set():
                return False
            if label := self._labels.get(task.input["text"]):
                answer = Answer(Action.EDIT, {"label": label}, comment=COMMENT)
                if task.output and task.output["label"] == label:
                    answer = Answer(Action.ACCEPT, comment=COMMENT)
                with suppress(Conflict):  # A person was quicker.
                    decide(task.pk, answer, user=SYSTEM, simulated=True)
        return True
