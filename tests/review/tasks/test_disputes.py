"""Whatever takes effect under `quorum: n` was given by n different people, also after they disagreed."""

import pytest

from review.models import Decision, DecisionState, Task
from review.tasks.apply_decision import settle_due
from tests.review.flows import pausing_flow
from toolsnode_site.models import User

GATE = {"before": True, "below": None, "quorum": 2, "editable": ["euros", "note"]}
PAYMENT = {"euros": 20.0}


def decide(api, task, action="accept", **body):
    return api.post(f"/tasks/{task['id']}/decision", {"action": action, **body})


@pytest.fixture
def operator(admin, api_as):
    return api_as("operator")


@pytest.fixture
def reviewer(admin, api_as):
    return api_as("reviewer")


@pytest.fixture
def fourth(admin, api_as):
    return api_as(User.objects.create_user("fourth", role="operator"))


@pytest.fixture
def paid(work, probe):
    def paid():
        settle_due()
        work()
        return [call["input"] for call in probe.calls("judge")]

    return paid


@pytest.fixture
def dispute(pause, operator, reviewer):
    def dispute(**review):
        task = pause(PAYMENT, review=GATE | review)
        operator.decide(task)
        assert reviewer.decide(task, "reject")["disputed"]
        return task

    return dispute


def test_whoever_has_answered_cannot_rule(dispute, operator, admin, paid):
    task = dispute()
    for again in (decide(operator, task), decide(operator, task, "edit", input={"euros": 19})):
        assert (again.status_code, "you can only decline" in again.json()["detail"]) == (409, True)
    assert admin.post(f"/tasks/{task['id']}/assign", {"user": "operator"}).status_code == 422
    assert paid() == []

    assert admin.decide(task)["status"] == "decided"
    assert paid() == [PAYMENT]


def test_an_operators_own_edit_needs_a_quorum_too(dispute, admin, fourth, paid):
    task = dispute()
    ruled = admin.decide(task, "edit", input={"euros": 9999})
    assert (ruled["status"], ruled["disputed"], paid()) == ("open", True, [])

    fourth.decide(task, "edit", input={"euros": 9999})
    assert paid() == [{"euros": 9999}]


def test_a_ruling_does_not_shrink_a_larger_quorum(dispute, admin, fourth, paid):
    task = dispute(quorum=3)
    assert (admin.decide(task)["status"], paid()) == ("open", [])
    fourth.decide(task)
    assert paid() == [PAYMENT]


@pytest.mark.parametrize("who", ["operator", "admin", "fourth"])
def test_any_operator_may_decline(dispute, request, admin, paid, who):
    """The first has answered, the second started the run and is barred, and the third is new to it."""
    task = dispute(quorum=3, exclude_starter=True)
    assert decide(admin, task).status_code == 403

    assert request.getfixturevalue(who).decide(task, "reject")["decision"]["by"] == who
    assert (paid(), admin.run(task["run"])["status"]) == ([], "failed")


def test_the_page_offers_one_who_has_answered_only_to_decline(dispute, sign_in):
    task, pages = dispute(), sign_in("operator")
    shown = pages.get(f"/inbox/{task['id']}/").text
    assert ('id="answer"' in shown, 'id="reject"' in shown) == (False, True)
    assert pages.post(f"/inbox/{task['id']}/decision/", {"intent": "answer"}).status_code == 409

    pages.post(f"/inbox/{task['id']}/decision/", {"intent": "reject"})
    assert Task.objects.get().decision.action == "reject"


def test_a_ruling_falls_when_the_answer_that_it_seconded_is_undone(hold, dispute, operator, admin, paid):
    task = dispute()
    assert admin.decide(task)["status"] == "decided"
    assert operator.post(f"/tasks/{task['id']}/undo").json()["disputed"]
    hold()
    assert paid() == []


def test_a_decline_stands_when_another_answer_is_undone(hold, dispute, operator, reviewer, admin, paid):
    task = dispute()
    operator.decide(task, "reject")
    reviewer.post(f"/tasks/{task['id']}/undo")
    hold()
    assert (paid(), admin.run(task["run"])["status"]) == ([], "failed")


def test_a_stored_ruling_by_one_who_had_answered_does_not_outlast_its_hold(hold, dispute, admin, paid):
    task = dispute()
    ruling = Decision.objects.get(action="accept")
    ruling.pk = None
    ruling.save()
    now = ruling.created_at
    Task.objects.update(status="decided", closed_at=now, settles_at=now, answers=3, disputed=False)
    hold()

    assert paid() == []
    assert [each["disputed"] for each in admin.tasks()] == [True]
    admin.decide(task)
    hold()
    assert paid() == [PAYMENT]


@pytest.mark.parametrize(("seconded", "reused"), [(True, True), (False, False)])
def test_a_decision_is_reused_only_if_a_quorum_gave_it(admin, operator, reviewer, work, seconded, reused):
    flow = admin.publish(pausing_flow("reusing", review={"quorum": 2, "reuse": True}))
    admin.start(flow, {"text": "hi"})
    work()
    [task] = admin.tasks()
    operator.decide(task)
    reviewer.decide(task)
    if not seconded:  # As 0.1.0 stored one operator's ruling.
        Decision.objects.filter(state=DecisionState.COUNTED).update(action="reject")

    admin.start(flow, {"text": "hi"})
    work()
    assert Decision.objects.exclude(reused_from=None).exists() == reused


@pytest.mark.parametrize(
    ("sent", "agrees"),
    [({"euros": 20}, True), ({"euros": 20.01}, False), ({"euros": 20.0, "note": None}, False)],
)
def test_inputs_are_compared_by_what_they_mean(pause, operator, reviewer, sent, agrees):
    task = pause(PAYMENT, review=GATE | {"agree_on": ["label"]})
    reviewer.decide(task)
    assert operator.decide(task, "edit", input=sent)["disputed"] != agrees


@pytest.mark.parametrize(
    ("agree_on", "sent", "agrees"),
    [
        ([], {"euros": 20, "why": "a"}, True),
        ([], {"euros": 20, "why": "a", "confidence": 0.9, "model": "mine"}, True),
        ([], {"euros": 20, "why": "b"}, False),
        (["euros"], {"euros": 20, "why": "b"}, True),
        (["misspelt"], {"euros": 21, "why": "a"}, False),
    ],
)
def test_outputs_are_compared_on_the_fields_that_count(pause, operator, reviewer, agree_on, sent, agrees):
    task = pause(
        PAYMENT,
        output={"why": "a", "confidence": 0.4, "model": "m"},
        output_schema={"properties": {"model": {"readOnly": True}}},
        review={"quorum": 2, "agree_on": agree_on},
    )
    reviewer.decide(task)
    answered = operator.decide(task, "edit", output=sent)

    assert answered["disputed"] != agrees
    if agrees:  # What only one of them wrote does not take effect.
        assert Task.objects.get().decision.final == task["output"]
