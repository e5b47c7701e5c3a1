"""The socket of a test run in the flow editor."""

import json
from collections.abc import Hashable
from itertools import islice

from django.template.loader import render_to_string

from engine.core.states import ENDED, Reason
from engine.runs import RunView, StepView
from engine.runs.test_runs import readable_test_run
from engine.runtime import live
from engine.web.consumers._feed import RenderInterval
from engine.web.consumers.base import LiveConsumer

_MOST_STEPS = 100
_MOST_QUESTIONS = 10


class TestRunConsumer(LiveConsumer):
    interval = RenderInterval(max_seconds=5)
    """Renders at least every 5 seconds, because no topic announces that no live worker has a step's tool."""

    def audience(self) -> Hashable:
        return readable_test_run(self.kwargs["run_id"], self.user).id

    def topics(self) -> list[str]:
        return [live.run_topic(self.kwargs["run_id"])]

    def render(self) -> dict[str, str]:
        view = RunView(readable_test_run(self.kwargs["run_id"], self.user), self.user)
        top = [step for step in view.steps.values() if step.parent is None]
        steps = [*top, *islice((step for step in view.walk() if step.parent), _MOST_STEPS)]
        waiting = [step for step in view.stuck(_MOST_STEPS)[0] if step.ticket]
        waiting += [step for step in steps if step.ticket and step.child_count]
        context = {
            "run": view.run,
            "view": view,
            "ended": view.run.status in ENDED,
            "questions": [_question(step) for step in waiting[:_MOST_QUESTIONS]],
            "events": [wait for wait in view.waits(for_people=False) if wait.event][:_MOST_QUESTIONS],
            "steps": steps[:_MOST_STEPS],
            "blanks": any(step.not_called for step in steps),
        }
        return {
            f"test-{part}": render_to_string(f"admin/engine/flow/test_{part}.html", context)
            for part in ("graph", "steps")
        }


def _question(step: StepView) -> dict[str, object]:
    approval = bool(step.pause and step.pause["reason"] == Reason.APPROVAL)
    value = step.input if approval else step.proposal
    return {"step": step, "approval": approval, "text": json.dumps(value or {}, ensure_ascii=False, indent=2)}
