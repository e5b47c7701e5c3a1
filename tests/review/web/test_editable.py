"""`review.editable` with dotted paths: in the API, in the form, and at publishing."""

import pytest

from review.web.forms.editor import Editor
from tests.review.forms import Form

ORDER = {"json": {"to": "a", "amount": 5.0}, "lines": [{"sku": "x", "price": 1}], "a.b": 1}
EDITABLE = ["json.amount", "json.note", "lines.0.price", "a.b"]
APPROVAL = {"below": None, "before": True, "editable": EDITABLE}


@pytest.mark.parametrize(
    ("change", "locked"),
    [
        ({"json": {"to": "a", "amount": 3, "note": "less"}}, None),
        ({"lines": [{"sku": "x", "price": 2}], "a.b": 2}, None),
        ({"lines": [{"sku": "x", "price": 1.0}]}, None),
        ({"json": {"to": "b", "amount": 3}}, "json.to"),
        ({"json": {"amount": 3}}, "json.to"),
        ({"json": {"to": "a", "amount": 3, "cc": None}}, "json.cc"),
        ({"json": 3}, "json"),
        ({"json.amount": 3}, "json.amount"),
        ({"lines": [{"sku": "y", "price": 1}]}, "lines.0.sku"),
        ({"lines": ORDER["lines"] * 2}, "lines"),
    ],
)
def test_a_reviewer_changes_only_what_the_paths_name(pause, api_as, work, probe, change, locked):
    task = pause(ORDER, review=APPROVAL)
    body = {"action": "edit", "input": ORDER | change}
    reply = api_as("reviewer").post(f"/tasks/{task['id']}/decision", body)
    work()

    assert [call["input"] for call in probe.calls("judge")] == ([] if locked else [ORDER | change])
    if locked:
        assert (reply.status_code, f"change {locked} in" in reply.json()["detail"]) == (403, True)


def test_the_form_opens_only_what_the_paths_name(pause, sign_in, work, probe):
    form = Form(Editor("input", None, ORDER, editable=EDITABLE))
    assert set(form.posted) == {"input-base", "input-0-1", "input-0-2", "input-1-0-1", "input-2"}
    assert "data-change" not in form.html.replace("data-changed", "")

    task = pause(ORDER, review=APPROVAL)
    posted = form.posted | {"intent": "answer", "input-0-0": "b", "input-0-1": "3"}
    sign_in("reviewer").post(f"/inbox/{task['id']}/decision/", posted)
    work()
    assert [call["input"] for call in probe.calls("judge")] == [ORDER | {"json": {"to": "a", "amount": 3}}]


def publish(admin, entry, **node):
    written = {"json": {"amount": "{{ input.n }}", "to": "a", "rest": "{{ input.rest }}", "tags": ["x"]}}
    pay = {"tool": "http", "config": {"url": "http://127.0.0.1/pay", "method": "POST"}, "input": written}
    review = {"before": True, "editable": [entry]}
    return admin.put("/flows/paying", {"name": "paying", "nodes": {"pay": pay | {"review": review} | node}})


@pytest.mark.parametrize("entry", ["json", "json.amount", "json.rest.any.thing", "json.tags.0", "body"])
def test_a_path_that_can_exist_is_published(admin, entry):
    assert publish(admin, entry).status_code < 300


@pytest.mark.parametrize(
    ("entry", "node", "why"),
    [
        ("json.amout", {}, "amount"),
        ("amount", {}, "input field"),
        ("json.to.name", {}, "'json.to' has no fields"),
        ("json.tags.first", {}, "is a list"),
        ("json.tags.1", {}, "is a list"),
        ("form.amount", {}, "has no 'form'"),
        ("json..amount", {}, "such as json.amount"),
        ("json.", {}, "such as json.amount"),
        ("url.amount", {"input": "{{ input }}"}, "'url' has no fields"),
    ],
)
def test_a_path_that_cannot_exist_is_a_fault(admin, entry, node, why):
    [fault] = publish(admin, entry, **node).json()["detail"]
    assert (fault["path"], why in fault["message"]) == ("nodes.pay.review.editable[0]", True)


def test_a_list_in_the_defaults_need_not_fit_every_node(admin):
    nodes = {"say": {"tool": "echo", "input": {"text": "hi"}}}
    assert admin.publish({"name": "shared", "defaults": {"review": {"editable": ["amount"]}}, "nodes": nodes})
