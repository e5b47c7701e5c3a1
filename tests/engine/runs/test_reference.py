"""The durable runner against a sequential reference, over random graphs, failures, decisions and reruns."""

import os
import random

import pytest

from engine import transitions
from engine.actors import SYSTEM
from engine.flows import versions
from engine.runner import execute_batch
from engine.tools.catalog import registry
from engine.transitions.records import read_runs, read_steps
from tests.engine.core.graphs import Dice, random_graph
from tests.engine.core.scenario import play

pytestmark = pytest.mark.usefixtures("ignored_changes_allowed")


class Durable:
    def __init__(self, api, run, calls):
        self.api, self.run, self.calls = api, run, calls

    def settle(self):
        execute_batch()
        while (record := read_runs([self.run])[0]).status in ("queued", "running"):  # A back-off.
            execute_batch()
        waiting = {name for name, slot in self.tree().by_name.items() if slot.step.question}
        self.tasks = {task["node"]: task for task in self.api.tasks(self.run)}
        assert (self.tasks.keys(), record.lease) == (waiting, None)

    def tree(self):
        return read_runs([self.run])[0].tree(read_steps([self.run])[self.run])

    def decide(self, step, body):
        self.api.decide(self.tasks[step], confirm_effects=True, **body)

    def rerun(self, step, **body):
        preview = transitions.rerun_step(self.run, step, dry_run=True, **body, user=SYSTEM).preview
        return transitions.rerun_step(
            self.run, step, confirm_effects=True, preview=preview, **body, user=SYSTEM
        )


def test_runs_and_reruns_agree_with_the_reference(site, monkeypatch):
    dice = Dice()
    monkeypatch.setitem(registry().tools, "dice", dice)
    for seed in range(int(os.environ.get("TEST_SEEDS", "25"))):
        print("Seed", seed)
        rng = random.Random(seed)
        graph, given = random_graph(rng, f"flow{seed}"), {"v": rng.randrange(4)}
        for definition in graph.definitions():
            versions.publish_flow(definition, user=SYSTEM)
        run = site.api.start(graph.name, given)["id"]
        play(rng, graph, given, Durable(site.api, run, dice.calls))
        site.api.post(f"/runs/{run}/cancel")  # What is left of it must not count among the next run's calls.
