import pytest

from engine.actors import SYSTEM
from tests.review.conftest import admin, hold, sign_in, work  # noqa: F401

FLOW = """\
name: triage  # Sorts the post.
nodes:
  # The input is the proposal.
  judge:
    tool: echo
    review:
      below: 0.99  # A guess.
      audit: 1
"""


class Audits:
    """Runs `triage`, whose proposal is its input, and decides its tasks."""

    def __init__(self, api, work):  # noqa: F811
        self.api, self.work = api, work

    def publish(self, source=FLOW):
        from engine.flows.versions import publish_flow

        publish_flow(source, user=SYSTEM)

    def start(self, inputs, flow="triage"):
        from engine.transitions import start_runs
        from review.models import Task

        runs = start_runs(flow, inputs, user=SYSTEM)
        self.work()
        return list(Task.objects.filter(run__in=runs).order_by("id"))

    def decide(self, task, action="accept", output=None, **how):
        from engine.core.scheduling.answers import Answer
        from review.tasks.deciding import decide

        decide(task.pk, Answer(action, output), user=SYSTEM, **how)

    def label(self, count, confidence=0.9, wrong=False, **more):
        for task in self.start([{"label": "ok", "confidence": confidence, **more}] * count):
            self.decide(task, *(("edit", {"label": "spam"}) if wrong else ()))

    def certify(self, max_error=0.2, flow="triage", node="judge", **more):
        response = self.api.post(f"/flows/{flow}/nodes/{node}/certify", json={"max_error": max_error, **more})
        assert response.status_code == 200, response.content
        return response.json()


@pytest.fixture
def audits(admin, work):  # noqa: F811
    audits = Audits(admin, work)
    audits.publish()
    return audits
