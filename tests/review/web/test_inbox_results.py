"""In a browser: a search finds what tasks show, and the inbox and History claim only what happened."""

import csv
import io
from pathlib import Path

from playwright.sync_api import expect

from tests.review.browser_queue import ready


def test_an_export_during_an_undo_hold_has_the_decision_on_screen(bench):
    bench.hold(600)
    [task] = bench.start({"text": "held back"})
    bench.deployment.api("operator").decide(task)
    page = bench.open()
    page.goto(f"/inbox/history/?who=me&flow={bench.name}")
    expect(page.locator(".decisions > li")).to_contain_text(["held back"])
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    [row] = csv.DictReader(io.StringIO(Path(download.value.path()).read_text("utf-8-sig")))
    assert (row["flow"], row["state"]) == (bench.name, "pending")

    page.get_by_role("link", name="The team's").click()
    expect(page.get_by_text("No decisions yet")).to_be_visible()
    expect(page.get_by_role("link", name="CSV")).to_have_count(0)


def test_a_bulk_accept_under_a_quorum_is_not_called_done_and_leaves_no_task_free(bench):
    tasks = bench.start({"text": "one"}, {"text": "two"}, review={"quorum": 2})
    page = bench.open()
    page.get_by_label("Select all on this page").check()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Accept 2 tasks").click()
    results = page.locator("#bulk-results")
    expect(results.locator("summary")).to_have_text("Waiting for others to agree: 2.")
    expect(results).not_to_contain_text("Done.")
    assert [bench.task(task)["status"] for task in tasks] == ["open", "open"]

    page.get_by_role("button", name="Start reviewing").click()
    expect(page.get_by_text("is free for you")).to_be_visible()


def test_a_search_finds_text_from_the_runs_input_and_no_fields_name(bench):
    orders = [{"remark": "copper kettle"}, {"remark": "iron pan"}]
    kettle, _ = bench.start(*orders, input={"question": "Is it so?"})
    page = bench.open()
    for text, count in {"remark": 0, "question": 0, "Is it so": 2, "kettle": 1}.items():
        page.get_by_label("Search").fill(text)
        page.keyboard.press("Enter")
        page.wait_for_url(f"**q={text.replace(' ', '*')}*")
        expect(page.get_by_label("Select task")).to_have_count(count)
    page.get_by_role("button", name="Start reviewing").click()
    expect(ready(page, kettle).locator("#task-pane")).to_contain_text("copper kettle")
