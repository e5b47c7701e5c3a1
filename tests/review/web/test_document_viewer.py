"""The document beside the form, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.review.browser_queue import ready
from tests.review.documents import GONE, PROPOSAL, SCHEMA, attach
from tests.review.web.test_accessibility import faults
from tests.support.documents import encrypted_pdf, receipt, text_pdf

MARKS_LINE = """(text) => {
    const [mark, frame, line] = [".viewer-source", ".viewer-frame", `[role=option][title="${text}"]`]
        .map((each) => document.querySelector(each)?.getBoundingClientRect());
    const holds = (box, x, y) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
    const holdsLine = (box) => holds(box, line.x + line.width / 2, line.y + line.height / 2);
    return line && mark.width && holdsLine(mark) && holdsLine(frame);
}"""


def start(bench, *inputs, **node):
    inputs = inputs or [{"document": attach(bench.api)}]
    return bench.start(*inputs, output=PROPOSAL, output_schema=SCHEMA, **node)


def field(page, label):
    return page.locator("#answer").get_by_label(label, exact=True)


def line(page, text):
    return page.get_by_role("option", name=text, exact=True)


def status(page):
    return page.locator(".viewer [role=status]")


def test_a_focused_field_shows_its_source_also_when_zoomed_turned_or_moved(bench):
    page = bench.open(*start(bench))
    page.keyboard.press("e")
    expect(field(page, "Total")).to_be_focused()
    page.wait_for_function(MARKS_LINE, arg="SUBTOTAL 12.50")
    expect(page.get_by_label("Page", exact=True)).to_have_value("2")
    assert not faults(page, "viewer", images=True)

    for size in ({"width": 390, "height": 800}, {"width": 1280, "height": 800}):
        page.set_viewport_size(size)
        for key in ("Escape", *"++++t"):
            page.keyboard.press(key)
        field(page, "Amount, row 2").focus()
        page.wait_for_function(MARKS_LINE, arg="8.00")
        field(page, "Total").focus()
        page.wait_for_function(MARKS_LINE, arg="SUBTOTAL 12.50")
    expect(page.locator(".viewer-paper")).to_have_css("rotate", "180deg")

    page.get_by_label("Remove row 1").click()
    expect(field(page, "Amount, row 1")).to_have_accessible_description("Low confidence 55%")
    field(page, "Amount, row 1").focus()
    page.wait_for_function(MARKS_LINE, arg="8.00")


def test_clicked_lines_fill_fields_by_their_type_and_survive_a_reload(bench):
    [task] = start(bench)
    page = bench.open(task)
    line(page, "Easton 4410").click()
    expect(status(page)).to_contain_text("Go to a field")

    field(page, "Address").click()
    line(page, "12 Mill Road").click()
    line(page, "Rye").click(modifiers=["Shift"])
    page.keyboard.press("Control+z")
    page.get_by_role("button", name="Add lines").click()
    line(page, "Easton 4410").click()

    field(page, "Amount, row 1").click()
    line(page, "Tea").click()
    expect(field(page, "Amount, row 1")).to_have_value("8.00")

    field(page, "Date").click()
    line(page, "Due 31/02/2025").click()
    expect(status(page)).to_contain_text("no date that exists")
    line(page, "Date: 03/04/2025").click()
    expect(page.locator(".viewer-readings button")).to_have_text(["April 3, 2025", "March 4, 2025"])
    expect(field(page, "Date")).to_have_value("2025-01-01")
    page.get_by_role("button", name="April 3, 2025").click()

    field(page, "Total").click()
    line(page, "Paid in EUR").click()
    expect(status(page)).to_contain_text("has no number for Total")
    line(page, "TOTAL RM 1,234.50").click()
    page.get_by_label("USD").focus()
    line(page, "Paid in EUR").click()

    page.reload()
    expect(field(page, "Total")).to_have_value("1234.5")
    ready(page, task).keyboard.press("Enter")
    corrected = {
        "address": "12 Mill Road Easton 4410",
        "date": "2025-04-03",
        "total": 1234.5,
        "currency": "EUR",
    }
    assert corrected.items() <= bench.passed_on(task).items()


def test_the_keyboard_picks_lines_and_the_next_document_is_loaded_ahead(bench):
    documents = [attach(bench.api), attach(bench.api, text_pdf(["Next"]))]
    first, second = start(bench, *({"document": each} for each in documents))
    page = bench.open()
    with page.expect_response(f"**/{documents[1]['attachment']}/pages/1/"):
        page.keyboard.press("n")
    keys = ready(page, first).keyboard
    keys.press("e")
    expect(line(page, "SUBTOTAL 12.50")).to_be_visible()
    keys.press("Alt+ArrowDown")
    keys.type("sx")  # Outside the search box, these would skip and reject.
    expect(status(page)).to_contain_text("No line of this page matches")
    assert page.evaluate("scrollY") == 0
    assert not faults(page, "picking", images=True)
    for key in ("Enter", "Escape", "Escape", "l", "ArrowDown", "Enter"):
        keys.press(key)
    expect(field(page, "Total")).to_have_value("1234.50")
    expect(field(page, "Total")).to_be_focused()

    field(page, "Date").focus()
    keys.press("Alt+ArrowDown")
    keys.press("PageUp")
    keys.type("date")
    expect(status(page)).to_have_text("Date: 03/04/2025")
    for key in ("Enter", "ArrowRight", "Enter"):
        keys.press(key)
    expect(field(page, "Date")).to_have_value("2025-03-04")
    assert bench.task(first)["status"] == "open"

    keys.press("Enter")
    ready(page, second)
    expect(line(page, "Next")).to_be_visible()
    loads = page.evaluate("performance.getEntriesByName(document.querySelector('.viewer img').src)")
    assert sum(each["transferSize"] > 0 for each in loads) == 1
    assert {"total": 1234.5, "date": "2025-03-04"}.items() <= bench.passed_on(first).items()


def test_a_long_document_loads_only_the_page_in_view_and_others_can_be_chosen(bench):
    long = attach(bench.api, text_pdf(*([f"Page {n}"] for n in range(1, 301))))
    [task] = bench.start({"photo": attach(bench.api, receipt(), "photo.png"), "document": long})
    page, asked = bench.open(), []
    page.on("request", lambda request: asked.extend(re.findall(r"/pages/(\d+)/$", request.url)))
    page.goto(f"/inbox/{task['id']}/?queue={bench.name}")
    expect(page.locator("[data-count]")).to_have_text("300")
    ready(page).keyboard.press("j")
    expect(page.locator(".viewer")).to_have_attribute("data-shown", "2")
    page.get_by_label("Page", exact=True).fill("999")
    page.keyboard.press("Enter")
    expect(page.locator(".viewer")).to_have_attribute("data-shown", "300")
    assert (asked, bench.task(task)["status"]) == (["1", "2", "300"], "open")

    page.keyboard.press("Escape")
    page.keyboard.press("d")
    expect(page.locator(".viewer")).to_have_attribute("data-shown", "1")
    with page.expect_download() as download:
        page.locator(".viewer").get_by_label("Download").click()
    assert download.value.suggested_filename == "photo.png"


def test_a_document_that_cannot_be_shown_says_why(bench):
    [task] = bench.start({"document": attach(bench.api, encrypted_pdf(), "locked.pdf")})
    page = bench.open(task)
    problem = page.locator(".viewer-problem")
    expect(problem).to_contain_text(re.compile("locked.pdf.*(encrypted|password)"))
    expect(problem.get_by_role("link", name="Download it")).to_be_visible()

    [task] = bench.start({}, input={"document": GONE})
    page.goto(f"/inbox/{task['id']}/")
    expect(problem).to_contain_text("This file is unavailable")
    expect(problem.get_by_role("link")).to_be_hidden()


READINGS = {
    "amounts.js#amountsIn": {
        "TOTAL RM 1,234.50": ["1234.50"],
        "1.234,50 €": ["1234.50"],
        "Rs.1,23,456.00": ["123456.00"],
        "CHF 1'234.50": ["1234.50"],
        "1\u202f234,50": ["1234.50"],
        "1 234,50": ["1234.50", "1", "234.50"],
        "1,234": ["1234", "1.234"],
        "0,234": ["0.234"],
        "1.234.567": ["1234567"],
        "2 x 4.50": ["2", "4.50"],
        "Rounding -RM 0.02": ["-0.02"],
        "Refund 5.00-": ["-5.00"],
        "Total - 5.00": ["5.00"],
        "($5.00)": ["5.00", "-5.00"],
        "$.50": ["0.50"],
        "No. 03544790567247868102": ["3544790567247868102"],
        "25.12.2018": [],
        "Thank you": [],
    },
    "dates.js#datesIn": {
        "Date: 25/12/2018 8:13:39 PM": ["2018-12-25"],
        "12-25-18 10:30": ["2018-12-25"],
        "04.04.2025": ["2025-04-04"],
        "03/04/25": ["2025-04-03", "2025-03-04"],
        "2024-02-29": ["2024-02-29"],
        "20240229": ["2024-02-29"],
        "2025年1月5日": ["2025-01-05"],
        "05 MAR 2018": ["2018-03-05"],
        "3. März 2025": ["2025-03-03"],
        "Due September 1st, 2025": ["2025-09-01"],
        "2025-02-29": [],
        "13/13/2025": [],
        "12 Mill Road 44": [],
    },
    "dates.js#timesIn": {"8:13:39 PM": ["20:13:39"], "12:05 am": ["00:05"], "25:00": []},
}


@pytest.mark.parametrize("reader", READINGS)
def test_a_line_gives_every_reading_that_is_possible(bench, reader):
    script = """async ([file, name, lines]) => {
        const read = (await import(`/static/review/document/${file}`))[name];
        return Object.fromEntries(lines.map((line) => [line, read(line)]));
    }"""
    assert bench.open().evaluate(script, [*reader.split("#"), list(READINGS[reader])]) == READINGS[reader]


def test_typing_prefers_a_line_that_begins_so_to_one_that_has_it_inside_a_word(bench):
    page = bench.open(*start(bench))
    page.keyboard.press("e")
    expect(line(page, "SUBTOTAL 12.50")).to_be_visible()
    page.keyboard.press("Alt+ArrowDown")
    page.keyboard.type("total")
    page.keyboard.press("Enter")
    expect(field(page, "Total")).to_have_value("1234.50")
