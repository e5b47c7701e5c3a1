"""`waiting_for`, the pages, test runs and replay."""

import json
from datetime import datetime

import pytest

from engine.actors import SYSTEM
from engine.models import Event, Run
from engine.runs import RunView
from engine.runs.test_runs import start_test
from engine.runs.timeline import Timeline
from engine.runtime import clock
from engine.templatetags.graph import run_graph
from review.learning.models import Replay
from review.learning.replaying import replay_queued
from tests.engine.events.flows import data, waits


def summary(run):
    """Each wait's step and kind, and in how many hundreds of seconds it ends."""

    def hundreds(until):
        return until and round((datetime.fromisoformat(until).timestamp() - clock.now()) / 100)

    return [(each["node"], each["kind"], hundreds(each["until"])) for each in run["waiting_for"]]


@pytest.mark.parametrize("small_run", [100, 0], ids=["small", "large"])
def test_a_run_and_the_list_say_what_it_waits_for(site, post, api_as, monkeypatch, small_run):
    monkeypatch.setattr("engine.runs.stored_steps.SMALL_RUN", small_run)
    nodes = {
        "ask": {"tool": "human", "review": {"deadline": 3000}},
        "each": waits("{{ item }}", seconds=None, map=["x", "y"]),
        "other": {"tool": "human", "review": {"queue": "elsewhere", "deadline": 4000}},
        "paid": waits(seconds=1000),
        "pause": {"tool": "wait", "config": {"seconds": 2000}},
        "ship": {"tool": "echo", "needs": ["paid"]},
    }
    run = site.api.start(site.publish(nodes), {"order": "A1"})
    assert run["waiting_for"] == []
    site.settle(run)
    post("x")
    expected = [
        ("each[1]", "event", None),
        ("other", "person", 40),
        ("paid", "event", 10),
        ("pause", "time", 20),
    ]
    for user, others in (("viewer", expected), ("reviewer", [("other", "person", None)])):
        api = api_as(user)
        for shown in (api.run(run), api.get("/runs").json()["items"][0]):
            assert summary(shown) == [("ask", "person", 30), *others]
    assert site.api.post(f"/runs/{run['id']}/cancel").json()["waiting_for"] == []


def test_the_pages_show_the_wait_and_then_the_arrival(site, post, sign_in, pass_time):
    run, viewer = site.run({"paid": waits()}, {"order": "<b>A1"}), sign_in("viewer")
    page = f"/runs/{run['id']}/"
    for address in ("/runs/", page, f"{page}?step=paid"):
        text = viewer.get(address).text
        assert "Waiting for an event" in text and "&lt;b&gt;A1" in text and "<b>A1" not in text
    pass_time(60)
    post("<b>A1")
    site.settle(run)
    assert "The event arrived" in viewer.get(f"{page}?step=paid").text
    assert "Waiting for an event" not in viewer.get("/runs/").text
    timeline = Timeline(RunView(Run.objects.get(), SYSTEM))
    assert timeline.waited_for_events >= 60 and (timeline.waited, timeline.rows[0].work) == (0, [])


def test_the_graph_says_that_a_loop_waits_for_its_rounds_event(site, post):
    run = site.run({"paid": waits(loop={"until": "{{ output.data == 'settled' }}", "max": 2})}, {"order": 1})

    def caption():
        return run_graph(RunView(Run.objects.get(), SYSTEM))["nodes"][0].caption

    assert caption() == "Waiting for an event"
    post(1, "settled")
    site.settle(run)
    assert caption() == "Succeeded"


def test_a_test_run_is_given_an_event_or_a_timeout_that_no_real_run_sees(site, sign_in):
    nodes = {"paid": waits(), "late": waits(fallback={"output": {"data": "unpaid"}})}
    real = site.run(nodes, {"order": "A1"})
    run = str(start_test(json.dumps({"name": "draft", "nodes": nodes}), {"order": "A1"}, user=SYSTEM))
    site.settle(run)

    def give(run_id, step, **form):
        return (
            sign_in("admin")
            .post(f"/admin/engine/flow/test/{run_id}/event/", {"step": step, **form})
            .status_code
        )

    assert [give(run, "paid", data=text) for text in ("{", "NaN", "[" * 100_000, "[5]", "[6]")] == [
        422
    ] * 3 + [200, 409]
    assert (give(run, "late", action="time_out"), give(real["id"], "paid", data="1")) == (200, 404)
    assert [data(site.settle(run), step) for step in nodes] == [[5], "unpaid"]
    assert data(site.settle(real)) is None and not Event.objects.exists()


def test_a_replay_gives_a_step_the_event_that_it_took(site, post, sign_in):
    run = site.run({"paid": waits(review={"when": True})}, {"order": "A1"})
    post("A1", {"amount": 5})
    site.settle(run)
    site.decide(run, "paid")
    sign_in("admin").post("/replays/?flow=flow", {"node": "paid", "size": 5})
    replay_queued()
    assert [each["verdict"] for each in Replay.objects.get().results] == ["right"]
