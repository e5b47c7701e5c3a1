"""Tasks whose queue, numbers and people come from the run's data."""

import pytest

from engine.core.errors import Conflict, Forbidden, NotFound
from engine.core.scheduling.answers import Answer
from engine.core.states import Action
from engine.models import AuditEntry
from review.models import Queue, Task
from review.tasks.deciding import decide
from review.tasks.guest import Guest
from tests.review.flows import pausing_flow
from tests.support.waiting import until

KEYS = ("queue", "priority", "deadline", "quorum", "assignee", "guest")
FROM_DATA = {key: f"{{{{ input.{key} }}}}" for key in KEYS if key != "guest"}
GOOD = {"queue": "elsewhere", "priority": 7, "deadline": 600, "quorum": 1, "assignee": None}


def post(api, task, action="accept", **body):
    return api.post(f"/tasks/{task['id']}/decision", {"action": action, **body})


def test_the_values_come_from_the_data(pause, api_as):
    task = pause(GOOD | {"quorum": 2.0, "assignee": "outsider"}, review=FROM_DATA)
    assert [task[key] for key in ("queue", "priority", "quorum", "assignee")] == [
        "elsewhere",
        7,
        2,
        "outsider",
    ]
    assert task["deadline"] and task["routing_problem"] is None
    assert post(api_as("reviewer"), task).status_code == 404
    assert post(api_as("operator"), task).status_code == 409
    assert api_as("outsider").decide(task)["status"] == "open"
    assert api_as("operator").decide(task)["status"] == "decided"


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"queue": "nowhere"}, "no queue named 'nowhere'"),
        ({"queue": "empty"}, "Nobody works the queue 'empty'"),
        ({"queue": "(operators)"}, "not the name of a queue"),
        ({"queue": None}, "review.queue: It gave null"),
        ({"priority": "high"}, 'review.priority: It gave the text "high"'),
        ({"deadline": -1}, "review.deadline: It gave the number -1"),
        ({"assignee": "nobody"}, "no active user named 'nobody'"),
        ({"assignee": "reviewer"}, "reviewer does not work 'elsewhere'"),
        ({"assignee": "a\0b"}, "not a user name"),
        ({"quorum": 9}, "The quorum is 9, and only 3 may decide"),
    ],
)
def test_a_task_that_cannot_be_routed_is_for_operators_and_says_why(pause, api_as, sign_in, given, why):
    Queue.objects.create(name="empty")
    task = pause(GOOD | given, review=FROM_DATA)
    assert task["queue"] == "(operators)" and why in task["routing_problem"]
    assert not Queue.objects.filter(name="nowhere").exists()
    for name in ("reviewer", "outsider"):
        assert api_as(name).tasks() == []
        assert api_as(name).get(f"/runs/{task['run']}").status_code == 404
        assert post(api_as(name), task).status_code == 404
    pages = sign_in("operator")
    assert f"/inbox/{task['id']}/" in pages.get("/inbox/?queue=(operators)").text
    assert "for operators alone" in pages.get(f"/inbox/{task['id']}/").text
    assert api_as("operator").decide(task, "reject")["status"] == "decided"


@pytest.mark.parametrize("quorum", [0, True, "3", None])
def test_a_bad_quorum_needs_two_operators(pause, api_as, admin, quorum):
    task = pause(GOOD | {"quorum": quorum}, review=FROM_DATA)
    assert admin.decide(task)["status"] == "open"
    assert api_as("operator").decide(task)["status"] == "decided"


def test_a_deadline_accepts_only_a_task_that_was_routed(pause, admin, work):
    review, soon = FROM_DATA | {"on_deadline": "accept"}, GOOD | {"deadline": 0.001}
    faults = ({"queue": "nowhere"}, {"priority": []}, {"assignee": "nobody"}, {"quorum": 2})
    stuck = [pause(soon | each, review=review)["id"] for each in faults]
    run = admin.start(admin.publish(pausing_flow("sound", review=review)), soon)
    until(lambda: (work(), admin.run(run)["status"] == "succeeded")[1])
    assert sorted(task["id"] for task in admin.tasks()) == stuck


def test_an_escalation_mends_a_wrong_queue_but_not_a_wrong_quorum(pause, admin, work, api_as):
    review = FROM_DATA | {"deadline": 0.5, "on_deadline": {"escalate": "default"}}
    stuck = pause(GOOD | {"quorum": 0}, review=review)
    pause(GOOD | {"queue": "nowhere", "assignee": "nobody"}, review=review)
    [moved] = until(lambda: (work(), api_as("reviewer").tasks())[1])
    assert moved["id"] != stuck["id"] and moved["routing_problem"] is None


def test_a_value_given_by_hand_does_not_lower_the_quorum(admin, work):
    review = {"before": True, "quorum": "{{ 2 if risk.high else 1 }}"}
    nodes = {"risk": {"tool": "probe"}, "pay": {"tool": "probe_once", "input": {"v": 1}, "review": review}}
    flow = admin.publish({"name": "pay", "nodes": nodes})
    high, low = (admin.start(flow, {"high": each}) for each in (True, False))
    work()
    assert admin.ask_rerun(high, "risk", output={"high": False}).status_code == 200
    assert post(admin, admin.tasks(low)[0], "edit", input={"v": 9}).status_code == 403
    assert admin.ask_rerun(low, "pay", input={"v": 9}).status_code == 200
    work()
    assert [task["quorum"] for task in admin.tasks()] == [2, 2]


def test_a_reviewer_sees_and_finds_only_the_items_that_were_routed_to_them(admin, work, api_as, sign_in):
    node = {"tool": "probe", "map": "{{ input.bills }}", "review": {"before": True, "queue": "{{ item.to }}"}}
    bills = [{"to": "default", "text": "mine"}, *({"to": to, "text": "SECRET"} for to in ("elsewhere", "no"))]
    run = admin.start(admin.publish({"name": "bills", "nodes": {"bill": node}}), {"bills": bills})
    work()
    api, pages = api_as("reviewer"), sign_in("reviewer")
    [task] = api.tasks()
    steps = ("bill", "bill[1]", "bill[2]")
    paths = [f"/inbox/{task['id']}/", *(f"/runs/{run['id']}/?step={step}" for step in steps)]
    seen = [api.get(f"/runs/{run['id']}").text, api.get("/runs").text, *(pages.get(p).text for p in paths)]
    assert "mine" in seen[2] and "SECRET" not in "".join(seen)
    assert (len(api.tasks(q="mine")), api.tasks(q="secret")) == (1, [])


def test_a_guest_decides_their_own_task_and_is_named(pause, admin, work, api_as, hold):
    after = {"input": {"by": "{{ run.decisions.judge.by }}"}}
    task = pause({"guest": "g@example.com"}, review={"guest": "{{ input.guest }}"}, after=after)
    other, guest, accept = pause(), Guest("g@example.com"), Answer(Action.ACCEPT)
    assert task["guest"] == guest.address
    api_as("reviewer").post(f"/tasks/{task['id']}/claim")
    for stranger, wanted in ((guest, other), (Guest(""), other), (Guest("h@example.com"), task)):
        with pytest.raises(NotFound):
            decide(wanted["id"], accept, user=stranger)
    with pytest.raises(Forbidden):
        decide(task["id"], Answer(Action.RETRY), user=guest)

    decide(task["id"], accept, user=guest)
    with pytest.raises(Conflict):
        decide(task["id"], accept, user=guest)
    work()
    assert admin.run(task["run"])["steps"]["last"]["input"] == {"by": guest.address}
    assert admin.get(f"/tasks/{task['id']}").json()["decision"]["by"] == guest.address
    assert AuditEntry.objects.get(event="task.decided").actor == guest.address


def test_a_bad_address_invites_nobody(pause):
    task = pause({"guest": "a@example.com, b@example.com"}, review={"guest": "{{ input.guest }}"})
    assert "not one email address" in task["routing_problem"]
    assert Task.objects.get().guest == ""


@pytest.mark.parametrize(
    ("review", "why"),
    [
        ({"quorum": "two"}, "It must be a whole number, not"),
        ({"queue": "{{ nothing }}"}, "nothing"),
        ({"guest": "not an address"}, "one email address"),
        ({"guest": "g@example.com", "quorum": 2}, "A guest decides alone"),
        ({"on_reject": "ignore"}, "'fail' or 'skip'"),
        ({"exclude_deciders_of": ["frist"]}, "frist"),
        ({"exclude_deciders_of": ["last"]}, "does not come before this node"),
        ({"exclude_deciders_of": ["judge"]}, "does not come before this node"),
        ({"prompt": "{{ run.decisions.frist.by }}"}, "In run.decisions"),
        ({"prompt": "{{ run.decisions[input.node] }}"}, "must be followed by a node's name"),
        ({"prompt": "{{ run.decisions.last.by }}"}, "cycle"),
    ],
)
def test_publishing_refuses(admin, review, why):
    with pytest.raises(AssertionError, match="422") as refusal:
        admin.publish(pausing_flow("bad", review=review))
    assert why in str(refusal.value)
