"""A task about a call says which call it is."""

import json
import re

import pytest
from playwright.sync_api import expect

from engine.flows.versions import check_flow
from review.tasks.call import call_of

REFUND = {
    "tool": "http",
    "config": {"method": "POST", "url": "http://shop.example/shop/?key=hidden"},
    "allow_inputs": ["path"],
    "review": {"before": True, "editable": ["json.amount"]},
}
ARGUMENTS = {
    "url": "http://other.example/never-read",
    "path": ["refunds", "a/b"],
    "json": {"reason": "The kettle arrived with a broken lid", "order": 1001, "amount": 4200},
}


def message(name, arguments):
    call = {"id": "c1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"message": {"role": "assistant", "tool_calls": [call]}}


def calls_flow(name, **tools):
    return {"name": name, "nodes": {"act": {"tool": "tool_calls", "config": {"tools": tools}}}}


@pytest.fixture
def task_of(admin, work):
    def task_of(flow, given):
        run = admin.start(admin.publish(flow), given)
        work()
        return admin.tasks(run)[0]

    return task_of


def fields(page):
    return re.findall(r'class="control-label" id="input-\d+-label"[^>]*>(.*?)<', page)


def test_an_approval_shows_the_call_and_only_the_fields_that_are_set(task_of, sign_in, admin):
    task = task_of(calls_flow("agent", refund=REFUND), message("refund", ARGUMENTS))
    url = f"/inbox/{task['id']}/"

    for user, addable in (("reviewer", []), ("operator", ["Form body", "Body"])):
        page = sign_in(user).get(url).text
        assert "May refund be called with this input?" in page
        assert ">POST http://shop.example/shop/refunds/a%2Fb<" in page
        assert fields(page) == ["Path", "JSON body"]
        assert re.findall('aria-label="Add (.*?)"', page) == addable
    assert fields(sign_in("operator").post(f"{url}form/input/", {"change": "fill input-6"}).text)[2:] == [
        "Body"
    ]

    row = "refund · amount: 4200 · order: 1001"
    assert row in sign_in("operator").get("/inbox/").text
    sign_in("operator").post(f"{url}decision/", {"intent": "reject"})
    assert row in sign_in("operator").get("/inbox/history/").text


def test_a_row_has_the_amount_after_the_leading_field(task_of, sign_in):
    node = REFUND | {
        "input": {"json": {"amount": "42.50"}},
        "review": {"before": True, "lead": ["input.text"]},
    }
    task = task_of({"name": "led", "nodes": {"pay": node}}, {"text": "My kettle broke"})

    assert "My kettle broke · amount: 42.50" in sign_in("reviewer").get("/inbox/").text
    assert "May pay be called" in sign_in("reviewer").get(f"/inbox/{task['id']}/").text


DOUBT = {"tool": "probe_once", "config": {"doubt": True}}


@pytest.mark.parametrize(
    ("policy", "name"),
    [(DOUBT, "refund"), ({"tool": "probe", "config": {"fail": True}, "fallback": DOUBT}, "probe_once")],
    ids=["own tool", "fallback"],
)
def test_an_unknown_outcome_says_which_call_it_was(task_of, sign_in, policy, name):
    task = task_of(calls_flow("agent", refund=policy), message("refund", {"amount": 42}))

    assert task["reason"] == "unknown_outcome"
    assert f"Did {name} take effect" in sign_in("operator").get(f"/inbox/{task['id']}/").text
    assert f"{name} · amount: 42" in sign_in("operator").get("/inbox/").text


def test_an_approver_sees_the_call_and_a_change_late_in_its_text(bench):
    letter = "Thank you for writing to us. " * 100 + "We will refund 42 euros."
    policy = REFUND | {"review": {"before": True, "queue": bench.name}}
    flow = bench.api.publish(calls_flow(bench.name, refund=policy))
    run = bench.api.start(flow, message("refund", {"json": {"letter": letter}}))
    [task] = bench.api.tasks(bench.api.wait(run, "waiting"))
    page = bench.open(task)

    expect(page.get_by_role("heading", name="May refund be called")).to_be_visible()
    expect(page.locator(".call")).to_have_text("POST http://shop.example/shop/")
    expect(page.locator("#answer .control-label")).to_have_text(["JSON body", "Letter"])
    page.get_by_label("Letter", exact=True).fill(letter.replace("42", "420"))
    expect(page.locator("#answer .difference :is(del, ins)")).to_have_text(["42", "420"])
    page.get_by_role("button", name="Add Body").click()
    expect(page.get_by_label("Body", exact=True)).to_be_focused()


def test_a_call_through_a_connection_names_it():
    config = {"connection": "erp", "method": "POST", "url": "/payments"}
    plan = check_flow({"name": "a", "nodes": {"pay": {"tool": "http", "config": config}}}, standalone=True)
    assert call_of(plan.nodes["pay"], {}).target == "POST erp /payments"
