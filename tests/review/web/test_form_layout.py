"""Dates, tables and low confidence in the form of a task."""

import re

import pytest
from django.utils import translation
from playwright.sync_api import expect

from engine.fault_wording import worded
from review.web.forms.editor import Editor
from tests.review.forms import Form
from tests.review.web.test_accessibility import faults
from tests.review.web.test_forms import of, submit

DATE = {"type": ["string", "null"], "format": "date"}
LINE = of(
    item={"type": "string"},
    count={"type": "integer", "minimum": 1},
    price={"type": "number"},
    tax={"enum": ["full", "low"]},
)
INVOICE = of(
    vendor={"type": "string"},
    number={"type": "string"},
    due=DATE,
    total={"type": "number"},
    paid={"type": "boolean"},
    lines={"type": "array", "items": LINE},
    reminders={"type": "array", "items": {"type": "string", "format": "date"}},
    confidence={"readOnly": True},
    confidence_by_field={"readOnly": True},
)
LINES = [
    {"item": "Kettle", "count": 1, "price": 39.9, "tax": "full"},
    {"item": "Tea, 250 g", "count": 12, "price": 4.5, "tax": "low"},
    {"item": "Delivery", "count": 1, "price": 1250.75, "tax": "full"},
]
PROPOSAL = {
    "vendor": "Acme Ltd",
    "number": "A-1001",
    "due": None,
    "total": 1344.65,
    "paid": False,
    "lines": LINES,
    "reminders": [],
    "confidence": 0.41,
    "confidence_by_field": {"vendor": 0.99, "total": 0.41, "lines": 0.7},
}


@pytest.mark.parametrize(
    ("kind", "typed"),
    [
        ("date", "2026-04-31"),
        ("date", "2026-04-"),
        ("time", "09:"),
        ("date-time", "2026-04-30"),
        ("number", "1e"),
    ],
)
def test_half_a_value_is_an_error_at_its_field_in_both_forms(kind, typed, admin, sign_in):
    schema = {"type": "number"} if kind == "number" else {"type": "string", "format": kind}
    editor = submit(of(it=schema), {}, {"output-0": typed})
    [fault] = map(worded, editor.faults)
    assert (fault.path, editor.value, Form(editor).posted["output-0"]) == (("output", "it"), {}, typed)

    admin.publish({"name": "dated", "input_schema": of(it=schema), "nodes": {"say": {"tool": "echo"}}})
    form = sign_in("operator").post("/runs/new/?flow=dated", {"field0": typed}).context["form"]
    assert (form.errors, form["field0"].value()) == ({"field0": [fault.message]}, typed)


def test_an_emptied_time_is_no_time():
    assert submit(of(at={"type": "string", "format": "time"}), {"at": "09:30"}, {"output-0": ""}).value == {}


def test_a_table_has_controls_only_where_the_reviewer_may_edit():
    form = Form(Editor("input", None, {"lines": LINES}, editable=["lines.1.price"]))

    assert form.posted == {"input-base": "", "input-0-1-2": "4.5"}
    assert re.findall('scope="col".*?>(.*?)<', form.html) == ["Item", "Count", "Price", "Tax"]
    assert form.html.count("1250.75") == 1


def test_rows_past_the_room_of_a_form_come_back_unchanged():
    value = {"lines": LINES * 30}
    assert "control-table" in Form(Editor("output", INVOICE, value)).html
    assert submit(INVOICE, value).value == value


@pytest.mark.parametrize(
    ("review", "marked"), [({"below": 0.5}, ["41%"]), ({"below": 0.5, "audit": 0.1}, ["41%", "70%"])]
)
def test_fields_under_the_threshold_are_marked_unless_that_would_reveal_it(pause, sign_in, review, marked):
    task = pause(output=PROPOSAL, output_schema=INVOICE, review=review)
    page = sign_in("reviewer").get(f"/inbox/{task['id']}/").text
    assert re.findall(r"Low confidence </span>(\d+%)", page) == marked


def test_an_invoice_is_corrected_in_a_compact_form(bench):
    [task] = bench.start({}, output=PROPOSAL, output_schema=INVOICE)
    page = bench.open(task)
    form = page.locator("#answer")
    due, vendor, total = (form.get_by_label(name, exact=True) for name in ("Due", "Vendor", "Total"))
    expect(total).to_have_accessible_description("Low confidence 41%")
    expect(vendor).to_have_accessible_description("")
    assert not faults(page, "invoice")
    # That check ends on a phone, where short fields still share a line, and a row takes one.
    assert due.bounding_box()["y"] == total.bounding_box()["y"]
    assert (
        form.get_by_label("Item, row 1").bounding_box()["y"]
        == form.get_by_label("Price, row 1").bounding_box()["y"]
    )
    page.set_viewport_size({"width": 1280, "height": 800})

    form.get_by_role("button", name="Remove row 1").click()
    expect(form.get_by_role("row")).to_have_count(3)
    expect(form.locator(".difference dt")).to_have_text(["lines[0] · removed"])
    form.get_by_role("group", name="Reminders").get_by_role("button", name="Add an item").click()
    reminder = form.get_by_label("1", exact=True)
    expect(reminder).to_be_focused()
    due.press_sequentially("04/31/2026")
    page.keyboard.press("Control+Enter")
    expect(due).to_have_accessible_description(re.compile("Enter a date that exists"))
    expect(due).to_have_value("04/31/2026")

    due.fill("2026-04-30")
    form.get_by_label("Count, row 2").fill("0")
    form.get_by_label("Tax, row 2").select_option(label="low")
    page.keyboard.press("Control+Enter")
    expect(reminder).to_have_accessible_description(re.compile("Enter a date that exists"))
    expect(form.get_by_label("Count, row 2")).to_have_accessible_description("Count: Enter 1 or more.")

    reminder.fill("2026-05-15")
    form.get_by_label("Count, row 2").fill("2")
    page.keyboard.press("Control+Enter")
    saved = bench.passed_on(task)
    assert (saved["due"], saved["reminders"]) == ("2026-04-30", ["2026-05-15"])
    assert saved["lines"] == [LINES[1], LINES[2] | {"count": 2, "tax": "low"}]


def test_a_null_field_is_not_marked_null_beside_the_text_that_was_refused():
    assert ">null<" in Form(Editor("output", of(due=DATE), {"due": None})).html
    assert ">null<" not in Form(submit(of(due=DATE), {"due": None}, {"output-0": "2026-04-31"})).html


def test_the_box_for_a_whole_output_is_labelled_in_the_pages_language():
    with translation.override("zh-hans"):
        assert ">输出</label>" in Form(Editor("output", None, {})).html


@pytest.mark.parametrize(("removed", "kept"), [(0, [0]), (1, []), (2, [1])])
def test_unreadable_text_stays_with_its_row_when_a_row_is_removed(removed, kept):
    editor = submit(None, {"lines": LINES}, {"output-0-1-2": "4,5", "change": f"remove output-0-{removed}"})
    assert editor.value == {"lines": LINES[:removed] + LINES[removed + 1 :]}
    assert editor.typed == {("lines", row, "price"): "4,5" for row in kept}
    assert [fault.path for fault in editor.faults] == [("output", "lines", row, "price") for row in kept]


def test_without_a_proposal_the_form_asks_only_for_the_read_only_fields_that_are_required():
    measure = {"type": "number", "readOnly": True}
    schema = of(total={"type": "number"}, confidence=measure, count=measure) | {"required": ["count"]}
    assert [each.path for each in Editor("output", schema, {}).fields().children] == [("total",), ("count",)]
