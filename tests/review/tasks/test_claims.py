from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import product

from django.db import connection
from django.utils import timezone

from engine.actors import SYSTEM
from review.models import Decision, Task
from review.tasks.claims import free_for
from review.tasks.sql import close_if_free
from tests.review.flows import pausing_flow


def at_once(calls):
    def call(each):
        try:
            return each()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(call, calls))


def test_ten_requests_at_once_get_ten_tasks(admin, api_as, work):
    admin.post(f"/flows/{admin.publish(pausing_flow('ten'))}/runs/bulk", json={"inputs": [{}] * 10})
    work()
    clients = [api_as(name) for name in ["reviewer", "operator"] * 5]

    replies = at_once([lambda api=api: api.post("/tasks/next", json={}) for api in clients])

    assert len({reply.json()["id"] for reply in replies}) == 10
    assert admin.post("/tasks/next").status_code == 204


def test_of_twenty_decisions_at_once_one_wins(pause, admin, api_as, work, probe):
    task = pause()
    path = f"/tasks/{task['id']}/decision"
    clients = [api_as("reviewer") for _ in range(20)]

    replies = at_once(
        [lambda n=n: clients[n].post(path, json={"action": "edit", "output": {"n": n}}) for n in range(20)]
    )
    work()

    statuses = [reply.status_code for reply in replies]
    assert sorted(statuses) == [200] + [409] * 19
    assert [call["input"] for call in probe.calls("last")] == [{"n": statuses.index(200)}]
    assert Decision.objects.count() == 1


def test_a_lapsed_claim_is_retaken_and_the_late_decision_refused(pause, api_as):
    task, late, other = pause(), api_as("reviewer"), api_as("operator")
    assert late.post("/tasks/next").json()["claimed_by"] == "reviewer"
    assert other.post("/tasks/next").status_code == 204

    Task.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))
    assert other.post("/tasks/next").json()["id"] == task["id"]

    refused = late.post(f"/tasks/{task['id']}/decision", json={"action": "accept"})
    assert (refused.status_code, refused.json()["detail"]) == (409, "operator is working on this task.")
    assert other.decide(task)["status"] == "decided"


def test_a_task_can_be_closed_by_exactly_those_for_whom_it_is_free(pause, users):
    task, now = Task.objects.get(id=pause()["id"]), timezone.now()
    people = [None, users["reviewer"], users["operator"]]
    closed = set()
    for user, holder, assignee, left in product([SYSTEM, *people[1:]], people, people, (-60, 60)):
        held = {"claimed_by": holder, "claimed_until": holder and now + timedelta(seconds=left)}
        Task.objects.update(status="open", closed_at=None, assignee=assignee, **held)
        free = Task.objects.filter(free_for(user)).exists()
        assert close_if_free(task, user, now) is free
        assert not close_if_free(task, user, now)
        closed.add(free)
    assert closed == {True, False}


def test_only_the_holder_renews_or_releases(pause, sign_in, users):
    url = f"/inbox/{pause()['id']}"
    assert sign_in("reviewer").post(f"{url}/claim/").status_code == 204
    first = Task.objects.get().claimed_until

    assert sign_in("operator").post(f"{url}/claim/").status_code == 409
    sign_in("operator").post(f"{url}/release/")
    sign_in("reviewer").post(f"{url}/claim/")
    assert Task.objects.get(claimed_by=users["reviewer"]).claimed_until > first

    sign_in("reviewer").post(f"{url}/release/")
    assert Task.objects.get().claimant_id is None


def test_get_and_head_claim_and_decide_nothing(pause, sign_in):
    task, pages = pause(), sign_in("reviewer")
    routes = ["next/", *(f"{task['id']}/{end}" for end in ("", "claim/", "skip/", "decision/?intent=answer"))]
    for route in routes:
        assert pages.get(f"/inbox/{route}").status_code == pages.head(f"/inbox/{route}").status_code

    assert list(Task.objects.values_list("status", "claimed_by")) == [("open", None)]
