"""A late round reads and writes no more rows than an earlier one. `benchmarks/loops.py` times them."""

from collections import Counter

import pytest

from engine.actors import SYSTEM
from engine.core.scheduling.answers import Answer
from engine.core.states import Action
from engine.flows.versions import publish_flow
from engine.runner import execute_batch
from engine.transitions import commits, start_run, step_source
from review.models import Task
from review.tasks.deciding import decide


@pytest.fixture
def rows(monkeypatch):
    """How many rows become steps in memory, and how many are stored."""
    counts = Counter()

    def count(module, name, what):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: counts.update([what]) or function(*given))

    count(step_source, "step_from", "read")
    count(commits, "_step_row", "written")
    return counts


@pytest.mark.parametrize(("runs", "late"), [({"tool": "echo"}, 1000), ({"flow": "inner"}, 300)])
def test_a_round_that_pauses_costs_the_same_however_late_it_is(transactional_db, rows, runs, late):
    measured = [10, 100, late]
    pauses = {"when": f"{{{{ index in {measured} or index - 1 in {measured} }}}}"}
    publish_flow({"name": "inner", "nodes": {"say": {"tool": "echo"}}}, user=SYSTEM)
    node = runs | {"review": pauses, "loop": {"until": False, "max": late + 5}}
    publish_flow({"name": "long", "nodes": {"again": node}}, user=SYSTEM)
    start_run("long", {}, user=SYSTEM)

    def next_task():
        while not (task := Task.objects.filter(status="open").first()):
            execute_batch()
        return task

    costs, task = {}, next_task()
    for index in [index + after for index in measured for after in (0, 1)][:-1]:
        assert task.step == f"again[{index}]"
        rows.clear()
        decide(task.pk, Answer(Action.ACCEPT), user=SYSTEM)
        task = next_task()
        costs[index] = rows.copy()

    assert costs[late]["written"] <= 2 * costs[10]["written"], costs
    assert 0 < costs[late]["read"] <= min(2 * costs[10]["read"], costs[100]["read"]), costs
    between = late - 101  # These rounds do not pause.
    assert costs[101]["written"] <= between * costs[10]["written"], costs
    assert costs[101]["read"] <= 2 * costs[100]["read"], costs
