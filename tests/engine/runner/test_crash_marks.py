"""A run that has lost leases is isolated only until its calls have shown themselves to be sound."""

import pytest

from engine.core.scheduling.outcomes import Failed, Postponed, Succeeded
from engine.models import Run
from engine.runner.isolation import Isolation


@pytest.mark.parametrize(
    ("outcomes", "isolated", "crashes"),
    [
        ([Succeeded("{}")], ["first"], 0),
        ([Failed("tool_error", "No.")], ["first"], 0),
        ([Postponed(0, {}), Succeeded("{}")], ["first", "first"], 0),
        ([Failed("crashed", "It ended the process."), Succeeded("{}")], ["first", "second"], 2),
    ],
    ids=["success", "failure", "deferral", "crash"],
)
def test_the_mark_is_cleared_by_calls_that_end_without_a_crash(
    runner, monkeypatch, outcomes, isolated, crashes
):
    seen, outcomes = [], iter(outcomes)

    def answer_for_the_child(self, execution, record):
        seen.append(execution.call.step)
        self._deliver([(execution, next(outcomes))])

    monkeypatch.setattr(Isolation, "start", answer_for_the_child)
    nodes = {
        "first": {"tool": "echo", "fallback": {"output": {}}},
        "second": {"tool": "echo", "needs": ["first"]},
    }
    run = runner.api.start(runner.api.publish({"name": "flow", "nodes": nodes}))
    Run.objects.update(crashes=2)
    runner.begin()
    assert runner.api.wait(run)["status"] == "succeeded"
    assert (seen, Run.objects.get().crashes) == (isolated, crashes)
