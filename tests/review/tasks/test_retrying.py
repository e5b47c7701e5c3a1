"""Retrying all the error tasks that match a filter."""

import html
import re
import time
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from engine.core.errors import Conflict
from engine.core.limits import LIMITS
from engine.core.scheduling.answers import Answer
from engine.core.states import Action
from review.models import Decision, Queue, Task
from review.tasks.deciding import decide
from review.web.views import retrying

ON_ERROR = {"on_error": True}


@pytest.fixture
def fail(admin, work):
    """Starts runs of a flow whose one step fails `times` times, and returns their tasks."""

    def fail(name, count=1, times=1, review=None, tool="probe", **config):
        node = {
            "tool": tool,
            "config": {"key": name, "fail": times, **config},
            "review": ON_ERROR | (review or {}),
        }
        admin.publish({"name": name, "nodes": {"call": node}})
        admin.post(f"/flows/{name}/runs/bulk", json={"inputs": [{}] * count})
        work()
        return admin.tasks(flow=name)

    return fail


def retry(api, **body):
    return api.post("/tasks/retry", json={"opened_before": timezone.now().isoformat(), **body}).json()


def reasons(result):
    return {each["detail"]: each["ids"] for each in result["refused"]}


def test_the_matching_errors_are_retried_once_however_often_it_is_sent(fail, admin, work, probe):
    back, down, other = fail("back", 3), fail("down", 2, times=True), fail("other")
    body = {"opened_before": timezone.now().isoformat(), "q": "back failed"}
    assert retry(admin, **body)["retried"] == 3
    body = {"opened_before": body["opened_before"], "flow": "down"}
    assert retry(admin, **body) == {
        "retried": 2,
        "held": 0,
        "awaiting_quorum": 0,
        "disputed": 0,
        "refused": [],
        "next": None,
    }
    work()
    assert {admin.run(task["run"])["status"] for task in back} == {"succeeded"}
    assert len(admin.tasks(flow="down")) == len(down)  # They have failed again, with new tasks.

    assert retry(admin, **body)["retried"] == 0
    work()
    assert [probe.count(key) for key in ("back", "down", "other")] == [6, 4, 1]
    assert admin.tasks(flow="other") == other
    assert set(Decision.objects.values_list("action", "bulk", "user__username")) == {("retry", True, "admin")}


def test_no_once_call_is_repeated_and_no_rejection_is_asked_again(fail, pause, admin, work, probe, users):
    [unknown] = fail("pay", tool="probe_once", doubt=1)
    inner = {
        "paid": {"pay": {"tool": "probe_once", "output_schema": {"type": "object", "required": ["receipt"]}}},
        "refused": {
            "ask": {"tool": "probe", "review": {"before": True}},
            "then": {"tool": "probe", "optional": ["ask"], "config": {"fail": True}},
        },
    }
    for name, nodes in inner.items():
        admin.publish({"name": f"{name}_inner", "nodes": nodes})
        admin.start(
            admin.publish({"name": name, "nodes": {"sub": {"flow": f"{name}_inner", "review": ON_ERROR}}})
        )
    work()
    admin.decide(admin.tasks(flow="refused")[0], "reject")
    unsure = pause()
    [paid], [refused] = admin.tasks(flow="paid"), admin.tasks(flow="refused")
    calls = probe.count()

    result = retry(admin)
    work()

    assert (result["retried"], probe.count()) == (0, calls)
    assert [
        (re.search("taken effect|not about|side effect|was rejected", why)[0], ids)
        for why, ids in reasons(result).items()
    ] == [
        ("taken effect", [unknown["id"]]),
        ("not about", [unsure["id"]]),
        ("side effect", [paid["id"]]),
        ("was rejected", [refused["id"]]),
    ]
    with pytest.raises(Conflict, match="Only a person can say"):
        decide(unknown["id"], Answer(Action.RETRY), user=users["admin"], bulk=True)


def test_each_retry_needs_what_a_single_one_needs(fail, admin, api_as):
    Queue(name="slow", undo_seconds=600).save()
    [_, claimed], [foreign] = fail("mine", 2), fail("theirs", review={"queue": "elsewhere"})
    fail("jury", review={"quorum": 2})
    [barred] = fail("barred", review={"exclude_starter": True, "queue": "slow"})
    fail("held", review={"queue": "slow"})
    admin.post(f"/tasks/{claimed['id']}/claim")
    now = {"opened_before": timezone.now().isoformat()}
    assert api_as("viewer").post("/tasks/retry", json=now).status_code == 403
    assert api_as("reviewer").post("/tasks/retry", json=now | {"queue": "elsewhere"}).status_code == 403

    result = retry(api_as("reviewer"))
    assert (result["retried"], result["awaiting_quorum"]) == (1, 1)
    assert reasons(result) == {"admin is working on this task.": [claimed["id"]]}
    assert Task.objects.get(id=foreign["id"]).is_open

    result = retry(admin, queue="slow")
    assert (result["retried"], result["held"], list(reasons(result).values())) == (0, 1, [[barred["id"]]])


def test_a_bad_body_is_refused_and_a_long_backlog_takes_a_cursor(fail, admin, monkeypatch):
    first, *_ = fail("many", 3)
    tomorrow = (timezone.now() + timedelta(days=1)).isoformat()
    now = {"opened_before": timezone.now().isoformat()}
    for body in ({}, {"opened_before": tomorrow}, now | {"flwo": "many"}, now | {"confirm_effects": True}):
        assert admin.post("/tasks/retry", json=body).status_code == 422
    year_one = {"opened_before": "0001-01-02T00:00:00Z", "min_age": 1_000_000}
    assert admin.post("/tasks/retry", json=year_one).status_code == 422
    assert not Decision.objects.exists()

    admin.post(f"/tasks/{first['id']}/assign", json={"user": "operator"})
    monkeypatch.setattr(LIMITS, "max_items", 2)
    part = retry(admin, **now)
    rest = retry(admin, **now, cursor=part["next"])
    assert (part["retried"], rest["retried"], rest["refused"], rest["next"]) == (1, 1, [], None)


def test_the_page_goes_on_in_parts_and_leaves_what_came_after_its_question(fail, sign_in, monkeypatch):
    monkeypatch.setattr(retrying, "TASKS_A_REQUEST", 2)
    fail("many", 5)
    pages = sign_in("reviewer")
    page = pages.post("/inbox/retry/", {"query": "reason=error"}).text
    assert "Retry 5 failed steps?" in page and not Decision.objects.exists()
    [late] = fail("late")
    assert pages.post("/inbox/retry/", {"progress": "forged"}).status_code == 422

    said = []
    while progress := re.search('name="progress" value="(.*?)"', page):
        page = pages.post("/inbox/retry/", {"progress": html.unescape(progress[1])}).text
        said += re.findall(r"Retried: (\d+)", page)
    assert said == ["2", "4", "5"]
    assert [task.pk for task in Task.objects.filter(status="open")] == [late["id"]]


@pytest.mark.parametrize(
    "keys",
    [{}, {"map": [1]}, {"review": {"deadline": 0.001, "on_deadline": "accept"}}],
    ids=["no review", "map", "deadline"],
)
def test_only_a_person_answers_a_corrected_step_that_a_retry_executed_again(admin, work, admin_client, keys):
    inner = {"a": {"tool": "echo", "input": {"v": 500}, **keys}}
    admin.publish({"name": "inner", "nodes": inner, "output": {"v": "{{ a['mis' ~ 'sing'] }}"}})
    admin.publish({"name": "outer", "nodes": {"s": {"flow": "inner", "review": ON_ERROR}}})
    run = admin.start("outer")
    work()
    admin.post(f"/runs/{run['id']}/rerun", json={"node": "s.a", "output": {"items": [{"v": 5}]}})
    work()
    admin.decide(admin.tasks(run)[0], "retry")
    work()
    time.sleep(0.002)
    work()
    [task] = admin.tasks(run)
    assert (task["node"], task["reason"]) == ("s.a", "rule")
    assert admin_client.get(reverse("review:task", args=[task["id"]])).status_code == 200
