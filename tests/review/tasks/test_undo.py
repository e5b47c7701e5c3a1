from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.runtime import clock
from review.models import Decision
from review.tasks.apply_decision import settle_due
from tests.review.browser_queue import BrowserQueue
from tests.review.flows import LABELS, pausing_flow
from tests.support.waiting import until


def undo(api, task):
    return api.post(f"/tasks/{task['id']}/undo")


def states():
    return list(Decision.objects.order_by("id").values_list("state", flat=True))


def last_step(admin, task):
    return admin.run(task["run"])["steps"]["last"]


@pytest.fixture
def pass_deadline(monkeypatch):
    real = clock.now
    return lambda: monkeypatch.setattr(clock, "now", lambda: real() + 550)


def at_once(*calls):
    def call(function):
        try:
            return function()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(call, calls))


def test_by_default_nothing_can_be_undone(pause, admin):
    task = pause()
    assert admin.decide(task)["decision"]["state"] == "applied"
    assert undo(admin, task).status_code == 409


def test_a_held_decision_takes_effect_once_when_its_time_is_up(pause, hold, admin, api_as, work, probe):
    task = pause()
    held = admin.decide(task, "edit", output={"label": "spam"})
    assert (held["status"], held["decision"], held["answers"][0]["state"]) == ("decided", None, "pending")
    assert api_as("operator").post(f"/tasks/{task['id']}/decision", {"action": "accept"}).status_code == 409
    settle_due()
    work()
    assert admin.run(task["run"])["status"] == "waiting"

    hold()
    assert undo(admin, task).status_code == 409
    at_once(*[settle_due] * 4)
    work()
    assert (last_step(admin, task)["input"], last_step(admin, task)["attempts"]) == ({"label": "spam"}, 1)
    assert states() == ["applied"]


def test_undo_gives_the_task_back_to_its_decider_alone(pause, hold, admin, api_as, work):
    task, reviewer = pause(), api_as("reviewer")
    reviewer.decide(task, "reject")
    refusals = [undo(api_as(name), task).status_code for name in ("admin", "viewer", "outsider")]
    assert refusals == [409, 403, 404]

    back = undo(reviewer, task).json()
    assert (back["status"], back["claimed_by"], back["answers"]) == ("open", "reviewer", [])
    reviewer.decide(task)
    hold()
    settle_due()
    work()
    assert admin.run(task["run"])["status"] == "succeeded"
    assert states() == ["undone", "applied"]


def test_a_bad_answer_is_refused_before_it_is_held(pause, hold, admin):
    task = pause(output_schema=LABELS)
    reply = admin.post(f"/tasks/{task['id']}/decision", {"action": "edit", "output": {"label": "no"}})
    assert (reply.status_code, states()) == (422, [])


@pytest.mark.parametrize("route", ["cancel", "rerun"])
def test_a_cancel_or_a_rerun_voids_a_held_decision(pause, hold, admin, work, route):
    task = pause()
    admin.decide(task)
    if route == "cancel":
        answer = admin.post(f"/runs/{task['run']}/cancel")
    else:
        answer = admin.ask_rerun(task["run"], "judge", confirm_effects=True)
    assert answer.status_code == 200
    assert undo(admin, task).status_code == 409
    hold()
    settle_due()
    work()

    assert admin.get(f"/tasks/{task['id']}").json()["status"] == "closed"
    assert (states(), last_step(admin, task)["attempts"]) == (["void"], 0)
    assert len(admin.tasks()) == (route == "rerun")


def test_a_cancel_that_races_the_end_of_a_hold_gives_one_outcome(pause, hold, admin):
    task = pause()
    admin.decide(task)
    hold()
    at_once(settle_due, lambda: admin.post(f"/runs/{task['run']}/cancel"))

    outcome = (
        admin.get(f"/tasks/{task['id']}").json()["status"],
        admin.run(task["run"])["steps"]["judge"]["status"],
    )
    assert (*outcome, *states()) in [("decided", "succeeded", "applied"), ("closed", "cancelled", "void")]


@pytest.mark.parametrize("undone", [False, True])
def test_a_deadline_waits_for_a_held_decision(pause, hold, admin, work, pass_deadline, undone):
    task = pause(review={"deadline": 500, "on_deadline": "reject"})
    admin.decide(task)
    pass_deadline()
    work()
    assert admin.run(task["run"])["status"] == "waiting"

    if undone:
        assert undo(admin, task).status_code == 200
    hold()
    settle_due()
    work()
    assert admin.run(task["run"])["status"] == ("failed" if undone else "succeeded")
    assert admin.get(f"/tasks/{task['id']}").json()["decision"]["by_deadline"] == undone


@pytest.mark.parametrize(("action", "undone"), [("accept", False), ("reject", False), ("reject", True)])
def test_a_deadline_of_an_older_version_does_not_accept_for_a_quorum(
    hold, admin, work, pass_deadline, action, undone
):
    review = {"before": True, "quorum": 2, "deadline": 500, "on_deadline": "reject"}
    version = publish_flow(pausing_flow("older", review=review), user=SYSTEM)
    version.definition["nodes"]["judge"]["review"]["on_deadline"] = "accept"  # Publishing refuses it.
    version.save()
    run = admin.start("older")
    work()
    [task] = admin.tasks(run)
    admin.decide(task, action)
    pass_deadline()
    work()
    if undone:
        undo(admin, task)
        work()
    assert admin.run(run)["status"] == "waiting"


def test_a_deadline_comes_back_with_a_run_that_was_cancelled_during_a_hold(
    pause, hold, admin, work, pass_deadline
):
    task = pause(review={"deadline": 500, "on_deadline": "reject"})
    admin.decide(task)
    admin.post(f"/runs/{task['run']}/cancel")
    admin.ask_rerun(task["run"], "first", output={"text": "hi"}, confirm_effects=True)
    work()
    assert [each["id"] for each in admin.tasks()] == [task["id"]]

    pass_deadline()
    work()
    assert states() == ["void", "applied"]
    assert admin.run(task["run"])["status"] == "failed"


@pytest.mark.parametrize("when", ["before", "with", "after"])
def test_a_deadline_and_a_decision_give_one_outcome(pause, admin, work, pass_deadline, when):
    task = pause(review={"deadline": 500, "on_deadline": "accept"})
    pass_deadline()

    def decide():
        return admin.post(f"/tasks/{task['id']}/decision", {"action": "edit", "output": {"label": "spam"}})

    if when == "before":
        work()
    won = (at_once(decide, work)[0] if when == "with" else decide()).status_code == 200
    work()

    assert when == "with" or won == (when == "after")
    assert list(Decision.objects.values_list("by_deadline", flat=True)) == [not won]
    last = last_step(admin, task)
    assert (last["input"]["label"], last["attempts"]) == ("spam" if won else "ok", 1)


def test_a_held_decision_outlasts_a_crash(deploy, mode):
    site = deploy(mode)
    bench = BrowserQueue(site, None)
    bench.hold(3)
    [task] = bench.start({"text": "hi"})
    assert bench.api.decide(task, "edit", output={"label": "spam"})["settles_at"]
    site.kill_all()
    site.start()

    assert until(lambda: bench.task(task)["decision"])["by"] == "admin"
    assert bench.passed_on(task) == {"label": "spam"}
