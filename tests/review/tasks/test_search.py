"""A search finds the values that a task shows to the person who searches, and nothing else."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from engine.models import Run
from review.engine_hooks import TaskParticipant
from review.models import RunText, Task
from review.tasks.search_backfill import backfill_search
from tests.support.waiting import until

GATE = {"tool": "probe", "config": {"pause": True}}
INPUT = {"text": "Große\n  Kettle", "salary": "9100 a month", "note": "read by no step", "order": 4471}
NODES = {
    "first": {"tool": "probe", "input": {"text": "{{ input.text }}"}, "config": {"output": {"tier": "gold"}}},
    "mine": {
        "tool": "probe",
        "needs": ["first"],
        "input": {"own": ["a \0 b", "c"]},
        "review": {"below": 0.5, "prompt": "Is it so?"},
    },
    "lookup": {"tool": "probe", "input": {"pay": "{{ input.salary }}"}, "config": {"output": {"x": "bonus"}}},
    "theirs": {**GATE, "needs": ["lookup"], "review": {"queue": "elsewhere"}},
    "last": {"tool": "probe", "needs": ["mine"], "input": {"order": "{{ input.order }}"}},
}


@pytest.fixture
def start(admin, work):
    def start(nodes, input=INPUT):
        run = admin.start(admin.publish({"name": "searched", "nodes": nodes}), input)
        work()
        return run

    return start


@pytest.fixture
def finds(api_as):
    return lambda name, text: sorted(task["node"] for task in api_as(name).tasks(q=text))


@pytest.mark.parametrize("stored", ["now", "by an earlier release"])
def test_a_search_covers_shown_values_but_no_names_and_nothing_withheld(start, finds, users, stored):
    start(NODES)
    if stored != "now":
        RunText.objects.all().delete()
        Task.objects.update(search_text=None)
        backfill_search()

    for text in ("GROSSE kettle", "gold", "is it so", "a \0 b", "by no step", "4471"):
        assert finds("reviewer", text) == ["mine"], text
    for text in ("tier", "own", "salary", "prompt", '","', "b c"):
        assert finds("admin", text) == [], text
    assert finds("reviewer", "9100") == finds("reviewer", "bonus") == finds("outsider", "gold") == []
    assert finds("outsider", "9100") == finds("admin", "bonus") == ["theirs"]
    assert finds("viewer", "9100") == ["mine", "theirs"]
    users["reviewer"].queues.add("elsewhere")
    assert finds("reviewer", "9100") == ["mine", "theirs"]


def test_a_field_stops_being_found_when_a_deadline_takes_its_step_to_another_queue(
    start, finds, work, api_as, admin
):
    moving = {"deadline": 0.001, "on_deadline": {"escalate": "elsewhere"}}
    run = start(
        {
            "mine": NODES["mine"] | {"needs": []},
            "hold": {**GATE, "input": {"n": 1}},
            "theirs": {**GATE, "needs": ["hold"], "input": {"pay": "{{ input.salary }}"}, "review": moving},
        }
    )
    assert finds("reviewer", "9100") == ["hold", "mine"]
    [hold] = [task for task in admin.tasks(run) if task["node"] == "hold"]
    admin.decide(hold, "edit", output={})

    def has_moved():
        work()
        return Task.objects.filter(queue="elsewhere").exists()

    until(has_moved)
    # A reviewer who never had the task is not shown the field.
    assert "salary" not in api_as("reviewer").run(run["id"])["input"]
    assert finds("reviewer", "9100") == []
    assert finds("outsider", "9100") == ["theirs"]


def test_an_item_is_found_by_its_own_earlier_steps(start, finds, admin):
    first = {"tool": "probe", "input": {"word": "{{ input.word }}"}}
    admin.publish({"name": "inner", "nodes": {"a": first, "b": {**GATE, "needs": ["a"], "input": {"n": 1}}}})
    start({"each": {"flow": "inner", "map": ["pin", "hay"], "input": {"word": "{{ item }}"}}})
    assert finds("reviewer", "pin") == ["each[0].b"]


def test_a_map_stores_the_start_of_a_big_input_once_and_loses_it_with_its_run(start, finds, monkeypatch):
    counts, open_tasks = [], TaskParticipant.open_tasks

    def counting(participant, paused):
        with CaptureQueriesContext(connection) as queries:
            open_tasks(participant, paused)
        counts.append(sum("review_runtext" in each["sql"] for each in queries))
        assert len({id(each.run_input) for each in paused}) == 1

    monkeypatch.setattr(TaskParticipant, "open_tasks", counting)
    node = {
        **GATE,
        "map": list(range(40)),
        "input": {"n": "{{ item }}"},
        "review": {"lead": ["input.document"]},
    }
    start({"each": node}, {"document": "needle " + "x" * 2**20})

    assert set(counts) == {1}
    [shared] = RunText.objects.all()
    assert len(shared.upstream + shared.shown_input + shared.withheld_input) == 20_000
    assert max(len(text) for text in Task.objects.values_list("search_text", flat=True)) < 100
    assert len(finds("reviewer", "needle")) == 40
    Run.objects.all().delete()
    assert not RunText.objects.exists()
