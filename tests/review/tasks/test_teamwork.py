from datetime import timedelta

import pytest
from django.utils import timezone

from review.models import Decision, Task
from review.tasks.filters import Filters
from review.tasks.listing import list_tasks
from tests.review.flows import pausing_flow


def post(api, task, verb, **body):
    return api.post(f"/tasks/{task['id']}/{verb}", body or None)


def test_an_assigned_task_is_one_persons_until_it_is_reassigned_or_released(pause, admin, api_as):
    task, reviewer, operator = pause(), api_as("reviewer"), api_as("operator")
    post(operator, task, "claim")
    assigned = post(admin, task, "assign", user="reviewer").json()
    assert (assigned["assignee"], assigned["claimed_by"]) == ("reviewer", None)
    assert operator.post("/tasks/next").status_code == 204
    assert "assigned to reviewer" in post(operator, task, "decision", action="accept").json()["detail"]
    assert reviewer.post("/tasks/next").json()["id"] == reviewer.tasks(only="mine")[0]["id"] == task["id"]

    post(admin, task, "assign", user="operator")
    assert [post(reviewer, task, verb).status_code for verb in ("claim", "release")] == [409, 409]
    assert post(admin, task, "release").json()["assignee"] is None
    reviewer.decide(task)
    assert post(admin, task, "assign", user="operator").status_code == 409


def test_leaving_the_page_keeps_an_assignment_and_releasing_ends_it(pause, sign_in):
    url = f"/inbox/{pause()['id']}/"
    offered = sign_in("operator").get(f"{url}assignees/").text
    assert [name in offered for name in ("reviewer", "outsider", ">viewer")] == [True, False, False]
    sign_in("operator").post(f"{url}assign/", {"user": "reviewer"})
    pages = sign_in("reviewer")
    pages.post(f"{url}release/")
    assert "Assigned to you" in pages.get(url).text
    assert (
        pages.get(f"{url}assignees/").status_code
        == pages.post(f"{url}assign/", {"user": "admin"}).status_code
        == 403
    )
    assert "Assigned to you" not in pages.post(f"{url}assign/", follow=True).text


@pytest.mark.parametrize("name", ["viewer", "outsider", "nobody", "a\0"])
def test_only_one_who_can_decide_a_task_can_be_given_it(pause, admin, name):
    reply = post(admin, pause(), "assign", user=name)
    assert (reply.status_code, reply.json()["detail"][0]["path"]) == (422, "user")


def test_a_selection_gets_a_result_for_each_task(pause, admin, api_as):
    fine, taken, failed = pause(), pause(), pause(config={"fail": True})
    hidden = pause(review={"queue": "elsewhere"})
    post(admin, taken, "claim")
    ids = [task["id"] for task in (taken, fine, fine, failed, hidden)] + [10**30]
    body = {"ids": ids, "action": "accept", "comment": "all fine"}
    results = api_as("reviewer").post("/tasks/decisions", body).json()["items"]

    assert [each["status"] for each in results] == [409, 200, 422, 404, 404]
    assert list(Decision.objects.values_list("task", "bulk", "seconds")) == [(fine["id"], True, None)]
    assert api_as("viewer").post("/tasks/decisions", body).status_code == 403
    assert admin.post("/tasks/decisions", body | {"ids": [1] * 201}).status_code == 413


def test_filters_narrow_the_list_the_page_and_the_next_task(pause, admin, sign_in):
    old = pause({"text": "x" * 300 + ' a "quoted" 100% Needle'}, output={"confidence": 0.1})
    late = pause(output={"confidence": 0.7}, review={"deadline": 0.001})
    approval = pause(review={"before": True})
    Task.objects.filter(id=old["id"]).update(created_at=timezone.now() - timedelta(hours=2))
    pages = sign_in("reviewer")
    for query, task in [
        ({"flow": approval["flow"]}, approval),
        ({"reason": "approval"}, approval),
        ({"max_confidence": 0.7}, old),
        ({"min_confidence": 0.7}, late),
        ({"min_age": 3600}, old),
        ({"max_age": 3600, "reason": "low_confidence"}, late),
        ({"only": "overdue"}, late),
        ({"q": '"quoted" 100% needle'}, old),
    ]:
        assert [each["id"] for each in admin.tasks(**query)] == [task["id"]], query
        inbox = pages.get("/inbox/", query).context["inbox"]
        assert [each.pk for each in inbox.page.items] == [task["id"]]
        assert pages.post("/inbox/next/", {"filters": inbox.filters.query}).url.startswith(
            f"/inbox/{task['id']}/?"
        )
        pages.post(f"/inbox/{task['id']}/release/")

    assert admin.tasks(q="%_%") == admin.tasks(q="\0") == admin.tasks(flow="\0") == []
    assert admin.get("/tasks", {"min_confidence": "nan"}).status_code == 422
    assert pages.get("/inbox/", {"min_age": "9" * 30}).status_code == 404


@pytest.mark.parametrize("name", ["viewer", "reviewer"])
def test_a_search_of_bounded_reach_misses_nothing(admin, work, users, name):
    users["reviewer"].queues.create(name="a")
    users["reviewer"].queues.create(name="b")
    for queue in "abab":
        flow = admin.publish(
            pausing_flow(queue, review={"queue": queue, "priority": Task.objects.count() % 2})
        )
        admin.post(
            f"/flows/{flow}/runs/bulk", {"inputs": [{"text": "hay" if n % 4 else "pin"} for n in range(9)]}
        )
        work()
    found, cursor, partial = [], "", False
    while cursor is not None:
        page = list_tasks(users[name], filters=Filters(q="pin"), cursor=cursor, limit=2, reach=5)
        found += [task.pk for task in page.items]
        cursor, partial = page.next, partial or page.is_partial

    assert found == [task["id"] for task in admin.tasks(q="pin")]
    assert (len(found), partial) == (12, True)


@pytest.mark.parametrize(
    ("lead", "title"), [("input.request", "It broke"), ("first.request", "It broke"), ("output.label", "ok")]
)
def test_a_task_is_titled_by_its_leading_field(admin, work, lead, title):
    flow = pausing_flow("led", input={"order": "A-1001"}, review={"lead": ["input.absent", lead]})
    admin.start(admin.publish(flow), {"request": "It broke"})
    work()
    assert Task.objects.get().summary["content"] == title
