"""Asking people again, or rerunning one item, does not repeat the payments that come out the same."""

import pytest
from django.urls import reverse

from tests.engine.transitions.test_moves import APPROVE, GATE, PAY, READ, Office
from tests.engine.transitions.test_rejected_items import rerun

CHECK = "check: {tool: echo, map: '{{ input.all }}', review: {before: true, on_reject: skip}}\n"
PAY_EACH = "pay: {tool: probe_once, map: '{{ check.items | select }}', input: {sum: '{{ item.sum }}'}}\n"
BATCH = {"all": [{"sum": 10}, {"sum": 20}, {"sum": 30}]}


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


def answer(office, *actions):
    for action in actions:
        office.reviewer.decide(min(office.tasks(), key=lambda task: task["node"]), action)
        run = office.settle()
    return run


def payments(office):
    steps = ("pay", "pay[0]", "pay[1]", "pay[2]")
    return sorted(call["input"]["sum"] for step in steps for call in office.probe.calls(step))


@pytest.mark.parametrize(
    ("body", "answers", "paid"),
    [
        ({"node": "check[1]"}, ["accept"], [10, 20, 30]),
        ({"node": "check[1]"}, ["reject"], [10, 30]),
        ({"node": "check[1]", "input": {"sum": 15}}, ["accept"], [10, 15, 30]),
        ({"node": "check"}, ["accept"] * 3, [10, 20, 30]),
        ({"node": "pay[1]"}, [], [10, 30, 30]),
    ],
)
def test_asking_again_about_one_invoice_does_not_pay_the_others_again(office, body, answers, paid):
    office.start(CHECK + PAY_EACH, BATCH)
    answer(office, "accept", "reject", "accept")
    rerun(office, **body)
    if answers:
        answer(office, *answers)
    assert (office.settle()["status"], payments(office)) == ("succeeded", paid)


def test_a_rerun_of_an_item_that_nobody_reviews_does_not_pay_again(office):
    office.start("check: {tool: probe, map: '{{ input.all }}'}\n" + PAY_EACH, BATCH)
    rerun(office, node="check[1]")
    assert (office.calls("check[1]"), payments(office)) == ([2], [10, 20, 30])


@pytest.mark.parametrize(("edit", "paid"), [({}, [5]), ({"input": {"sum": 6}}, [5, 6])])
def test_a_second_approval_pays_again_only_if_it_changes_the_payment(office, edit, paid):
    heeding = """when: "{{ run.decisions.approve.action != 'reject' }}", review: {on_error: true}, input:"""
    office.start(READ + APPROVE + PAY.replace("input:", heeding))
    office.decide()
    rerun(office, node="approve")
    assert office.decide("edit" if edit else "accept", by=office.admin, **edit)["status"] == "succeeded"
    assert payments(office) == paid


def test_a_later_step_that_failed_the_run_is_tried_again(office):
    tell = "tell: {tool: probe_once, map: [1], needs: [pay], config: {fail: 1}}"
    office.start(READ + APPROVE + PAY + tell)
    assert office.decide()["status"] == "failed"
    rerun(office, node="approve")
    office.decide()
    assert office.calls("pay", "tell[0]") == [1, 2]


def test_a_move_that_asks_a_gate_again_does_not_pay_again(office):
    fee = "fee: {tool: probe_once, input: {sum: '{{ %s }}'}}"
    office.start(READ + GATE + PAY + fee % "pay.total.eur")
    office.decide()
    office.decide(by=office.admin)
    office.publish(READ + GATE + PAY + fee % "pay.sum * 2")
    assert "with a rerun of approve" in office.refusal(403)
    office.move(confirm=True, node="approve")
    office.decide()
    assert office.decide(by=office.admin)["output"] == {"fee": {"sum": 10}}
    assert payments(office) == [5]


def test_a_step_that_asks_again_about_another_input_shows_the_earlier_edit(office, client, users):
    pay = "pay: {tool: probe_once, config: {fail: 1}, input: {%s}, "
    pay += "review: {before: true, editable: [sum], on_error: false}}"
    office.start(pay % "sum: 100")
    office.decide("edit", input={"sum": 6060})
    office.publish(pay % "sum: 100, iban: X")
    office.move(confirm=True)
    (task,) = office.tasks()
    assert [each["input"] for each in task["earlier_answers"]] == [{"sum": 6060}]
    client.force_login(users["reviewer"])
    page = client.get(reverse("review:task", args=[task["id"]])).text
    assert "6060" in page.partition('id="earlier-answers"')[2].partition("</section>")[0]
