"""`review.exclude_deciders_of`: whoever decided one step may not decide a later one, by any path."""

from datetime import UTC, datetime

import pytest

from review.tasks.apply_decision import settle_due
from toolsnode_site.models import User

CHECK = {"tool": "probe", "review": {"when": True}}
APART = {"exclude_deciders_of": ["check"]}
PAY = {"tool": "probe_once", "needs": ["check"], "review": {"before": True, **APART}}


@pytest.fixture
def start(admin, work):
    def start(check=CHECK, pay=PAY):
        run = admin.start(admin.publish({"name": "bill", "nodes": {"check": check, "pay": pay}}), {"v": 1})
        work()
        return run

    return start


@pytest.fixture
def answer(admin, api_as, work):
    """Answers the run's first open task, and returns the next."""

    def answer(run, name, action="accept"):
        api_as(name).decide(admin.tasks(run)[0], action)
        work()
        return next(iter(admin.tasks(run)), None)

    return answer


@pytest.fixture
def refused(api_as):
    def refused(task, *names):
        path = f"/tasks/{task['id']}/decision"
        return {api_as(name).post(path, {"action": "accept"}).status_code for name in names} == {403}

    return refused


def test_an_admin_who_checked_has_no_way_to_approve(start, answer, refused, admin, api_as, sign_in, probe):
    run = start()
    task = answer(run, "admin")
    path, pages = f"/tasks/{task['id']}", sign_in("admin")
    assert task["excludes_you"] and refused(task, "admin")
    assert admin.post(f"{path}/decision", {"action": "reject"}).status_code == 403
    assert (
        admin.post("/tasks/decisions", {"ids": [task["id"]], "action": "accept"}).json()["items"][0]["status"]
        == 403
    )
    assert (admin.tasks(), admin.post("/tasks/next").status_code) == ([], 204)
    assert admin.post(f"{path}/claim").status_code == 409
    assert api_as("operator").post(f"{path}/assign", {"user": "admin"}).status_code == 422
    assert f"/inbox/{task['id']}/" not in pages.get("/inbox/").text
    assert "You decided an earlier step" in pages.get(f"/inbox/{task['id']}/").text
    for body in ({"output": {"v": 2}}, {"input": {"v": 2}}, {}):
        assert admin.ask_rerun(run, "pay", confirm_effects=True, **body).status_code == 403
    User.objects.filter(username="admin").update(username="renamed")
    assert refused(task, "admin") and probe.count("pay") == 0

    assert answer(run, "reviewer") is None and probe.count("pay") == 1


def test_another_operator_may_replace_its_result(start, answer, api_as):
    run = start()
    answer(run, "admin")
    assert api_as("operator").ask_rerun(run, "pay", output={"v": 2}).status_code == 200


def test_a_whole_quorum_and_whoever_sent_the_step_back_are_excluded(start, answer, refused):
    run = start(CHECK | {"review": {"when": True, "quorum": 2}})
    for name, action in (("admin", "retry"), ("operator", "retry"), ("reviewer", "accept")):
        answer(run, name, action)
    task = answer(run, "operator")
    assert task["node"] == "pay" and "Every reviewer of the queue" in task["routing_problem"]
    assert refused(task, "admin", "operator")


@pytest.mark.parametrize("many", [{"map": [1, 2]}, {"loop": {"until": "{{ index == 1 }}", "max": 2}}])
def test_the_deciders_of_every_item_and_round_are_excluded(start, answer, refused, admin, many):
    run = start(CHECK | many)
    answer(run, "admin")
    assert refused(answer(run, "operator"), "admin", "operator")
    assert admin.ask_rerun(run, "pay", output={}).status_code == 403


def test_replacing_the_result_excludes_at_once_and_outlasts_reruns(
    start, answer, refused, admin, api_as, work
):
    run = start()
    task = answer(run, "admin")
    assert api_as("operator").ask_rerun(run, "check", output={"v": 1}).status_code == 200
    assert refused(task, "operator")
    work()
    assert api_as("operator").tasks() == []
    assert admin.ask_rerun(run, "check").status_code == 200
    work()
    assert refused(answer(run, "admin"), "admin", "operator")


def test_a_value_given_by_hand_does_not_waive_the_approval(start, answer, admin, work, probe):
    run = start(pay=PAY | {"review": {"before": "{{ check.v > 0 }}", **APART}})
    answer(run, "operator")
    assert admin.ask_rerun(run, "check", output={"v": 0}).status_code == 200
    work()
    assert admin.tasks(run)[0]["excludes_you"] and probe.count("pay") == 0


def test_retrying_all_leaves_the_task_alone(start, answer, admin):
    run = start(pay={"tool": "probe", "input": {"v": "{{ check.nothing }}"}, "review": APART})
    answer(run, "admin")
    result = admin.post("/tasks/retry", {"opened_before": datetime.now(UTC).isoformat()}).json()
    assert result["retried"] == 0 and "You decided an earlier step" in result["refused"][0]["detail"]


def test_an_excluded_assignee_sends_the_task_to_the_operators(start, answer):
    run = start(pay=PAY | {"review": PAY["review"] | {"assignee": "admin"}})
    assert "admin is excluded" in answer(run, "admin")["routing_problem"]


def test_a_user_is_not_let_in_as_a_guest(start, answer):
    User.objects.filter(username="admin").update(email="Boss@example.com")
    task = answer(start(pay=PAY | {"review": PAY["review"] | {"guest": "boss@example.com"}}), "admin")
    assert task["guest"] is None and "review.guest" in task["routing_problem"]


def test_an_excluded_persons_earlier_decision_is_not_reused(start, answer, admin):
    pay = {"tool": "probe", "needs": ["check"], "review": {"when": True, "reuse": True, **APART}}
    first = start(pay=pay)
    answer(first, "admin")
    answer(first, "operator")
    assert answer(start(pay=pay), "admin") is None
    assert answer(start(pay=pay), "operator")["node"] == "pay"


def test_the_author_of_a_reused_decision_is_excluded(start, answer, refused, admin, work):
    check = CHECK | {"review": {"when": True, "reuse": True}}
    answer(start(check), "operator")
    run = start(check)
    settle_due()
    work()
    assert refused(admin.tasks(run)[0], "operator")
