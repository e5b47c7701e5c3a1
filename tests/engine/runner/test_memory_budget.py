"""A worker has only so many bytes of large values in memory, however many steps and runs have them."""

from collections import Counter

import pytest
from django.db import connection

from engine import ToolsNode
from engine.models import Flow, Run, Step
from engine.runner import batch, execute_batch
from engine.runtime import clock
from engine.transitions.leases import lease_runs

SIZE = 20_000
DOCUMENT = "x" * SIZE
BUDGET = 5 * SIZE
READ = {"tool": "echo", "input": {"document": "{{ input.document }}"}}
ITEMS = {"map": "{{ range(input.count) }}"}


@pytest.fixture(autouse=True)
def _small_budget(settings):
    settings.TOOLSNODE_WORKER_BYTES = BUDGET


@pytest.fixture
def api(transactional_db, api_as):
    return api_as("admin")


@pytest.fixture
def peaks(monkeypatch):
    """The most documents that a batch had in its runs' trees at any commit, and the most calls under way."""
    found, commit = Counter(), batch._Batch._commit

    def counting(self, commits):
        schedulers = [leased.scheduler for leased in self._leased.values()]
        size = sum(
            each.tree.source.cached_size + sum(map(_characters, each.tree.by_name.values()))
            for each in schedulers
        )
        found["documents"] = max(found["documents"], size // SIZE)
        found["calls"] = max(found["calls"], sum(len(each.in_flight) for each in schedulers))
        return commit(self, commits)

    monkeypatch.setattr(batch._Batch, "_commit", counting)
    return found


def _characters(tree_node):
    step = tree_node.step
    values = step.reference("input"), step.reference("output"), vars(step.state).get("proposal")
    return sum(len(str(value)) for value in values if isinstance(value, str | dict))


@pytest.mark.parametrize(
    "node",
    [
        READ | {"review": {"when": True}},
        READ | {"review": {"before": True, "deadline": 3600, "on_deadline": "reject"}},
        {"flow": "item", "input": READ["input"]},
    ],
    ids=["reviews", "approvals with deadlines", "sub-flows"],
)
def test_a_map_has_few_of_its_documents_in_memory_at_once(api, peaks, node):
    api.publish({"name": "item", "nodes": {"read": READ | {"review": {"when": True}}}})
    flow = api.publish({"name": "many", "nodes": {"each": node | ITEMS}})
    run = api.start(flow, {"count": 80, "document": DOCUMENT})["id"]
    execute_batch()
    waiting = Step.objects.filter(run=run, status="waiting")
    assert list(waiting.values_list("input", flat=True)) == [{"document": DOCUMENT}] * 80
    assert peaks["calls"] <= 5 and 3 <= peaks["documents"] <= 25


def test_so_have_many_runs(api, peaks):
    api.publish({"name": "one", "nodes": {"read": READ}, "output": {"size": "{{ read.document | length }}"}})
    api.post("/flows/one/runs/bulk", json={"inputs": [{"document": DOCUMENT}] * 80})
    while Run.objects.filter(due_at__isnull=False).exists():
        execute_batch()
    assert list(Run.objects.values_list("output", flat=True)) == [{"size": SIZE}] * 80
    assert peaks["calls"] <= 5 and 3 <= peaks["documents"] <= 25


def test_an_input_larger_than_the_whole_budget_gets_its_turn(api, peaks, settings):
    settings.TOOLSNODE_WORKER_BYTES = 100
    flow = api.publish({"name": "many", "nodes": {"each": READ | ITEMS}})
    run = api.start(flow, {"count": 3, "document": DOCUMENT})["id"]
    execute_batch()
    assert (Run.objects.get(id=run).status, peaks["calls"]) == ("succeeded", 1)


def test_a_lease_stops_once_its_runs_fill_the_budget(api):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no other worker to leave runs to.")
    api.publish({"name": "one", "nodes": {"read": READ}})
    api.post("/flows/one/runs/bulk", json={"inputs": [{"document": DOCUMENT}] * 12})
    flow, now = Flow.objects.get(name="one").pk, clock.now()
    leases = [lease_runs(flow, due_by=now, most=250, token=1, until=now + 30) for _ in range(3)]
    assert list(map(len, leases)) == [5, 5, 2]


def test_the_connection_keeps_no_statement_that_stored_a_document(api):
    if connection.vendor != "postgresql":
        pytest.skip("Only psycopg keeps the text of statements.")
    flow = api.publish({"name": "many", "nodes": {"each": READ | ITEMS | {"review": {"before": True}}}})
    api.start(flow, {"count": 3, "document": DOCUMENT})
    execute_batch()
    kept = connection.connection._prepared
    assert 0 < max(len(text) for text, _ in (*kept._counts, *kept._names)) < SIZE


def test_a_flow_that_fills_the_budget_holds_up_no_other_and_is_handed_back_at_a_stop(runner):
    class Hang(ToolsNode):
        name, effect = "hang", "none"

        def execute(self, input_data, context):
            runner.over.wait()
            return {}

    runner.install(Hang())
    given = {"count": 20, "document": DOCUMENT}
    full = runner.start("full", {"each": READ | ITEMS | {"tool": "hang"}}, given)["id"]
    runner.api.wait(runner.start("other", {"each": READ | ITEMS}, given), "succeeded")
    runner.stop()
    assert 1 <= Step.objects.filter(run=full, name__startswith="each[").count() <= 5
    assert Run.objects.filter(id=full, lease=None, due_at__lte=clock.now()).exists()
