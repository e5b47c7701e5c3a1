from engine.runner import execute_batch
from review.learning.retraining import retrain_queued
from review.tasks.apply_decision import settle_due

ROWS = [
    ("Where is my parcel?", "delivery"),
    ("The parcel has not arrived", "delivery"),
    ("I want a refund", "refund"),
    ("Please refund my money", "refund"),
]


def flow(config=None, **review):
    node = {"tool": "classify", "config": {"examples": "help", **(config or {})}}
    return {"name": "triage", "nodes": {"intent": node | {"review": {"below": 1, **review}}}}


class Team:
    """An admin and the runner, in this process."""

    def __init__(self, api):
        self.api = api

    def ask(self, text, flow="triage"):
        """Runs a text as far as it goes without a person."""
        run = self.api.start(flow, {"text": text})
        execute_batch()
        settle_due()
        execute_batch()
        return self.api.run(run)

    def teach(self, text, label, flow="triage", field="label"):
        [task] = self.api.tasks(self.ask(text, flow))
        self.api.decide(task, "edit", output={field: label})
        execute_batch()
        return task

    def retrain(self):
        assert self.api.post("/examples/help/retrain").status_code == 202
        retrain_queued()
        return self.api.get("/examples/help").json()
