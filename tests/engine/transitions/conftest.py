import uuid

import pytest
from ruamel.yaml import YAML

from tests.support.waiting import until


class Team:
    """A deployment in each mode. The operator starts every run, and the admin serves as a second operator."""

    def __init__(self, deployment):
        self.deployment, self.probe = deployment, deployment.probe
        self.admin, self.operator, self.reviewer = map(deployment.api, ("admin", "operator", "reviewer"))

    def definition(self, nodes, **keys):
        return {"name": f"f{uuid.uuid4().hex}", "nodes": YAML(typ="safe", pure=True).load(nodes), **keys}

    def publish(self, nodes, **keys):
        return self.admin.publish(self.definition(nodes, **keys))

    def start(self, nodes, input=None, by=None, **keys):
        return (by or self.operator).start(self.publish(nodes, **keys), input)

    def run(self, nodes, input=None, by=None, **keys):
        return self.admin.wait(self.start(nodes, input, by, **keys))

    def task(self, run, node):
        def found():
            return [task for task in self.admin.tasks(run) if task["node"] == node]

        until(found, f"a task for {node}")
        return found()[0]

    def answer(self, by, run, node, action="accept", **body):
        return by.post(f"/tasks/{self.task(run, node)['id']}/decision", json={"action": action, **body})

    def decide(self, by, run, node, action="accept", **body):
        by.decide(self.task(run, node), action, **body)
        return self.admin.wait(run)

    def ask_rerun(self, by, run, node, **body):
        return by.ask_rerun(run, node, **{"confirm_effects": True, **body})

    def rerun(self, by, run, node, **body):
        response = self.ask_rerun(by, run, node, **body)
        assert response.status_code == 200, response.text
        return self.admin.wait(run)

    def retry_in_bulk(self, by, *runs):
        """Retries the runs, and confirms whatever needs that."""
        first = by.post("/runs/retry", json={"ids": [run["id"] for run in runs]}).json()
        previews = first["previews"]
        body = {"ids": list(previews), "confirm_effects": True, "previews": previews}
        second = by.post("/runs/retry", json=body).json()
        refused = {id: why for id, why in first["refused"].items() if id not in previews}
        return {"retried": first["retried"] + second["retried"], "refused": refused | second["refused"]}

    def inputs(self, run, step="pay"):
        """What the step's tool was called with, oldest first."""
        return [call["input"] for call in self.probe.calls(step, run=run["id"])]


@pytest.fixture
def team(deployment):
    return Team(deployment)
