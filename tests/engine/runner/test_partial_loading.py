"""A decision and a resume read and write no more in a large run than in a small one."""

from collections import Counter
from contextlib import contextmanager

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from engine.core.scheduling.stored import Outdated
from engine.core.values import dump
from engine.models import EarlierResult, Run, Step
from engine.runner import batch, execute_batch
from engine.runner.leased_run import LeasedRun
from engine.runtime import clock
from engine.transitions import commits, step_source
from engine.transitions.records import read_first_steps, read_runs
from review.models import Queue, Task
from review.tasks.apply_decision import settle_due

DOCUMENT = "é" + "word " * 20_000
ASK = {"tool": "echo", "input": {"n": "{{ item.n }}"}, "review": {"when": True}}
ITEM = {
    "name": "item",
    "nodes": {
        "check": {"tool": "echo", "review": {"when": True, "deadline": 3600, "on_deadline": "accept"}},
        "pay": {"tool": "echo", "needs": ["check"]},
    },
}
MAPS = {"steps": (ASK, ""), "sub-flows with deadlines": ({"flow": "item"}, ".check")}


@pytest.fixture
def api(transactional_db, api_as):
    api = api_as("admin")
    api.publish(ITEM)
    return api


@pytest.fixture
def counting(monkeypatch):
    """Counts the queries, and the steps and characters that are read into trees or written from them."""
    counts, build, read, write = Counter(), step_source.step_from, step_source.stored_value, commits._step_row

    def step_from(row):
        counts.update(steps_read=1, characters=len(dump(list(row))))
        return build(row)

    def stored_value(*arguments):
        found = read(*arguments)
        counts.update(values_read=1, characters=len(found[1]))
        return found

    def step_row(run_id, step):
        row = write(run_id, step)
        counts.update(steps_written=1, characters=len(dump(row)))
        return row

    monkeypatch.setattr(step_source, "step_from", step_from)
    monkeypatch.setattr(step_source, "stored_value", stored_value)
    monkeypatch.setattr(commits, "_step_row", step_row)

    @contextmanager
    def count():
        counts.clear()
        result = Counter()
        with CaptureQueriesContext(connection) as queries:
            yield result
        result.update(counts, queries=sum("engine_step" in each["sql"] for each in queries))

    return count


def paused_map(api, node, size, **nodes):
    flow = api.publish({"name": "many", "nodes": {"each": {**node, "map": "{{ input.rows }}"}, **nodes}})
    rows = [
        {"n": n, "note": "Long enough that no list of 70 is read with its row. " * 3} for n in range(size)
    ]
    run = api.start(flow, {"rows": rows, "document": DOCUMENT})
    execute_batch()
    return run["id"]


def task_of(run, step):
    return Task.objects.get(run=run, step=step, status="open").pk


def status_of(run, step):
    return Step.objects.values_list("status", flat=True).get(run=run, name=step)


def assert_alike(small, large):
    assert large.pop("characters") < 1.5 * small.pop("characters") < len(DOCUMENT) / 2
    assert large == small


@pytest.mark.parametrize("kind", MAPS)
def test_a_decision_and_its_resume_cost_the_same_in_a_map_of_any_size(api, counting, kind):
    (node, inner), costs = MAPS[kind], []
    for size in (70, 350):
        run = paused_map(api, node, size)
        task = task_of(run, f"each[50]{inner}")
        with counting() as cost:
            api.decide(task)
            execute_batch()
        assert (status_of(run, "each[50]"), Run.objects.get(id=run).status) == ("succeeded", "waiting")
        assert cost["steps_read"] <= 6 and cost["steps_written"] <= 6
        costs.append(cost)
    assert_alike(*costs)


def test_so_do_an_undo_hold_and_a_workers_rereading(api, counting):
    costs = []
    for size in (70, 350):
        run = paused_map(api, {"flow": "item"}, size)
        Queue.objects.update(undo_seconds=60)
        task = task_of(run, "each[50].check")
        leased = LeasedRun(read_runs([run])[0], read_first_steps([run])[run])
        with counting() as cost:
            api.decide(task)
            assert api.post(f"/tasks/{task}/undo").status_code == 200
            api.decide(task)
            Task.objects.get(id=task).decisions.update(undo_until=None)
            Task.objects.filter(id=task).update(settles_at="2000-01-01T00:00Z")
            settle_due()
            leased.rebase(read_runs([run])[0], read_first_steps([run])[run])
            calls = leased.scheduler.advance(clock.now())
        assert [call.step for call in calls] == ["each[50].pay"]
        costs.append(cost)
        api.post(f"/runs/{run}/cancel")
    assert_alike(*costs)


def test_claiming_a_task_reads_neither_the_steps_of_its_map_nor_the_input_of_its_run(api, counting):
    paused_map(api, ASK, 3)
    with counting() as cost, CaptureQueriesContext(connection) as queries:
        task = api.post("/tasks/next", json={}).json()["id"]
        assert api.post(f"/tasks/{task}/claim").status_code == 200
    assert not cost["queries"]
    assert not [each for each in queries if '"engine_run"."input"' in each["sql"]]


def test_a_small_run_is_read_by_one_query(api, counting):
    run = paused_map(api, ASK, 20)
    with counting() as cost:
        tree = read_runs([run])[0].partial_tree(read_first_steps([run])[run])
        assert [each.step.input for each in tree.find("each").children] == [dump({"n": n}) for n in range(20)]
    assert cost["queries"] == 1


def test_every_deadline_passes_in_a_map_whose_items_are_not_in_memory(api, monkeypatch):
    run = paused_map(api, {"flow": "item"}, 70)
    api.decide(task_of(run, "each[0].check"), "edit", output={"n": "first"})
    execute_batch()
    deadlines = Step.objects.filter(run=run, status="waiting").values_list("wake_at", flat=True)
    assert Run.objects.get(id=run).due_at <= min(deadlines)

    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() + 4000)
    execute_batch()
    items = Run.objects.get(id=run).output["each"]["items"]
    assert [each["pay"]["n"] for each in items] == ["first", *range(1, 70)]


def test_a_map_that_was_stored_with_no_summary_goes_on_and_gets_one(api, counting):
    run = paused_map(api, ASK, 70)
    Step.objects.filter(run=run, name="each").update(notes={"opened": True})
    costs = []
    for step in ("each[3]", "each[4]"):
        with counting() as cost:
            api.decide(task_of(run, step))
            execute_batch()
        costs.append(cost["steps_read"])
    assert costs[0] > 70 > 10 * costs[1]
    api.post(
        "/tasks/decisions",
        json={"ids": [each["id"] for each in api.tasks(run, limit=100)], "action": "accept"},
    )
    execute_batch()
    assert Run.objects.get(id=run).output == {"each": {"items": [{"n": n} for n in range(70)]}}


def test_large_values_that_were_never_loaded_outlast_a_cancel_and_a_rerun(api, counting):
    given = {"n": "{{ item.n }}", "document": "{{ input.document }}"}
    run = paused_map(api, ASK | {"input": given}, 3)
    value = {"n": 2, "document": DOCUMENT}
    assert api.post(f"/runs/{run}/cancel").status_code == 200
    assert api.post(f"/runs/{run}/rerun", json={"node": "each[2]"}).status_code == 200
    kept = Step.objects.get(run=run, name="each[1]")
    assert (kept.status, kept.input, kept.notes["proposal"]) == ("waiting", *[value | {"n": 1}] * 2)
    assert Task.objects.get(id=task_of(run, "each[1]")).input == kept.input
    earlier = EarlierResult.objects.get(run=run, step="each[2]").content
    assert earlier == dump({"input": value, "output": None, "proposal": value, "error": None})


def test_a_map_whose_outputs_are_too_large_together_fails_without_reading_them(api, counting, monkeypatch):
    run = paused_map(
        api, {"tool": "echo", "input": {"text": "{{ input.document }}"}, "review": {"before": True}}, 3
    )
    api.post(
        "/tasks/decisions", json={"ids": [each["id"] for each in api.tasks(run)[:2]], "action": "accept"}
    )
    execute_batch()
    api.decide(api.tasks(run)[0])
    monkeypatch.setattr("engine.core.values.LIMITS.max_value_bytes", 250_000)
    with counting() as cost:
        execute_batch()
    size = len(dump({"items": [{"text": DOCUMENT}] * 3}).encode())
    assert f"It has {size:,} bytes" in Run.objects.get(id=run).error["message"]
    assert cost["values_read"] == 1  # The input of the last item.


def test_a_tree_reads_nothing_of_a_run_that_has_changed_since(api):
    run = paused_map(api, ASK, 70)
    tree = read_runs([run])[0].partial_tree(read_first_steps([run])[run])
    api.decide(task_of(run, "each[3]"))
    with pytest.raises(Outdated):
        tree.get("each[3]")
    with pytest.raises(Outdated):
        _ = tree.root.flow_input


def test_a_worker_that_a_decision_overtakes_while_it_reads_starts_again(api, monkeypatch):
    run = paused_map(api, {"flow": "item"}, 70)
    api.decide(task_of(run, "each[0].check"))
    others, read, failures = iter(range(1, 5)), step_source.named_step_rows, []

    def overtaken(*arguments):
        if not connection.in_atomic_block and (index := next(others, None)):
            monkeypatch.setattr(step_source, "named_step_rows", read)
            api.decide(task_of(run, f"each[{index}].check"))
            monkeypatch.setattr(step_source, "named_step_rows", overtaken)
        return read(*arguments)

    monkeypatch.setattr(step_source, "named_step_rows", overtaken)
    monkeypatch.setattr(batch, "fail_unusable_run", lambda *arguments: failures.append(arguments))
    execute_batch()
    assert [status_of(run, f"each[{index}]") for index in range(6)] == [*["succeeded"] * 5, "running"]
    assert not failures
