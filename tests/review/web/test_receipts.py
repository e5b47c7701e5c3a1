"""Documents from end to end, in Chromium: dropped, read by `extract`, corrected and downloaded."""

import csv

from playwright.sync_api import expect

from engine.core.attachments import SCHEMA as FILE
from tests.review.browser_queue import ready
from tests.review.learning.clerk import examples_in
from tests.review.web.test_document_viewer import MARKS_LINE, field, line
from tests.support.documents import receipt, receipt_pdf, receipt_rows, text_pdf

FIELDS = {"type": "object", "properties": {"company": {"type": "string"}, "total": {"type": "number"}}}


def test_three_documents_are_dropped_one_is_corrected_by_a_click_and_the_results_hold_it(bench, tmp_path):
    bench.deployment.cli("examples", "import", bench.name, str(examples_in(tmp_path)))
    read = {
        "tool": "extract",
        "config": {"examples": bench.name, "schema": FIELDS},
        "review": {"when": True, "queue": bench.name},
    }
    given = {"type": "object", "properties": {"document": FILE}, "required": ["document"]}
    bench.api.publish(
        {"name": bench.name, "input_schema": given, "nodes": {"read": read}, "output": "{{ read }}"}
    )
    dropped = {
        "plain.pdf": receipt_pdf(total="20.00"),
        "photo.jpg": receipt("JPEG", total="31.40"),
        "amended.pdf": text_pdf([*receipt_rows(total="12.50"), "Amended to RM 1,234.50"]),
    }

    page = bench.open()
    page.goto(f"/files/documents/?flow={bench.name}")
    files = [{"name": name, "mimeType": "a/b", "buffer": data} for name, data in dropped.items()]
    page.locator("#documents").set_input_files(files)
    page.get_by_role("button", name="Start 3 runs").click()
    page.wait_for_url(lambda url: "documents" not in url)
    results = page.url

    page.goto(f"/inbox/?queue={bench.name}")
    expect(page.locator(".thumbnail")).to_have_count(3, timeout=90_000)
    page.keyboard.press("n")
    left = {"plain.pdf": "20.00", "photo.jpg": "31.40", "amended.pdf": "12.50"}
    while left:
        page.wait_for_function(
            "(names) => names.includes(document.querySelector('.viewer h2')?.textContent)", arg=[*left]
        )
        name = ready(page).locator(".viewer h2").text_content()
        field(page, "Total").click()
        page.wait_for_function(MARKS_LINE, arg=left.pop(name))
        if name == "amended.pdf":
            line(page, "Amended to RM 1,234.50").click()
        page.keyboard.press("Enter")
    expect(page.locator("#done")).to_be_visible()

    page.goto(results)
    expect(page.get_by_text("3 of 3 runs finished")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Results as CSV").click()
    table = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    totals = {row["document"]: float(row["output.total"]) for row in table}
    assert totals == {"plain.pdf": 20, "photo.jpg": 31.4, "amended.pdf": 1234.5}
