import csv
import io
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.review.browser_queue import BIG, MARKUP, ready
from tests.review.flows import LABELS


def test_undo_brings_the_task_back_with_its_edit(bench):
    bench.hold(600)
    first, second = bench.start({"text": "one"}, {"text": "two"}, output_schema=LABELS)
    page = bench.open(first)
    page.keyboard.press("3")
    page.keyboard.press("Enter")
    expect(page.locator(f"#task[data-task='{second['id']}']")).to_be_focused()

    page.keyboard.press("u")
    expect(page.locator(f"#task[data-task='{first['id']}']")).to_be_focused()
    expect(page.get_by_role("radio", name="abuse")).to_be_checked()
    assert bench.task(second)["claimed_by"] is None

    bench.hold(1)
    page.get_by_role("button", name="Save edit").click()
    assert bench.passed_on(first)["label"] == "abuse"
    expect(page.get_by_role("button", name="Undo")).to_be_hidden()
    assert bench.task(first)["decision"]["seconds"] > 0


def test_a_selection_outlasts_live_updates_and_is_decided_in_bulk(bench):
    tasks = bench.start({"text": "pin one"}, {"text": "hay"}, {"text": "pin two"})
    page = bench.open()
    page.get_by_label("Search").fill("PIN")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Select all on this page").check()

    bench.api.post(f"/tasks/{tasks[2]['id']}/claim")
    [late] = bench.start({"text": "pin three"})
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page.locator("tbody :checked")).to_have_count(2)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Accept 2 tasks").click()
    expect(page.locator("#bulk-results")).to_contain_text("Accepted: 1. Not decided: 1.")
    expect(page.locator("#bulk-results")).to_contain_text("admin is working on this task.")
    assert [bench.task(task)["status"] for task in (*tasks, late)] == ["decided", "open", "open", "open"]

    page.get_by_label(f"Select task {late['id']}").check()
    page.keyboard.press("x")
    page.get_by_role("button", name="Reject 1 step").click()
    assert bench.api.wait(late["run"], "failed")["steps"]["judge"]["error"]["kind"] == "rejected"


def test_an_operator_assigns_from_the_page(bench):
    [task] = bench.start({"text": "hi"})
    page = bench.open()
    page.get_by_label("Search").fill("hi")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=hi*")
    page.get_by_role("link", name="hi", exact=True).click()
    page.wait_for_url(f"**/{task['id']}/?*")
    ready(page)
    page.keyboard.press("a")
    page.get_by_label("Person").select_option("admin")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("This task is assigned to admin.")).to_be_visible()
    assert page.url.endswith(f"/{task['id']}/?queue={bench.name}&q=hi")

    page.get_by_label("Breadcrumb").get_by_role("link", name="Inbox").click()
    page.get_by_role("button", name="Start reviewing").click()
    expect(page.get_by_text("No task that matches these filters is free for you")).to_be_visible()
    expect(page.get_by_label("Search")).to_have_value("hi")


def test_keys_on_a_selection_show_what_they_would_do_and_ask(bench):
    refunds = [{"order": "A-1001", "amount": 7125}, {"order": "A-1002", "amount": 19.5}]
    tasks = bench.start(*refunds, review={"before": True})
    page = bench.open()
    question, results = page.get_by_role("dialog"), page.locator("#bulk-results")
    for task in tasks:
        page.get_by_label(f"Select task {task['id']}").check()
    page.keyboard.press("c")
    page.keyboard.type("Checked")
    page.get_by_label(f"Select task {tasks[0]['id']}").press("Enter")
    for words in ("This approves 2 calls", "7125", "19.5"):
        expect(question).to_contain_text(words)
    page.keyboard.press("Enter")
    expect(question).to_be_hidden()

    page.keyboard.press("a")
    expect(question).to_contain_text("Assign these 2 tasks?")
    page.get_by_label("Person").select_option("operator")
    page.get_by_role("button", name="Save").click()
    expect(results).to_contain_text("Assigned to operator: 2.")
    assert [(now["status"], now["assignee"]) for now in map(bench.task, tasks)] == [("open", "operator")] * 2

    page.get_by_label(f"Select task {tasks[1]['id']}").check()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Accept 1 task").click()
    expect(results).to_contain_text("Accepted: 1.")
    assert bench.task(tasks[1])["decision"]["comment"] == "Checked"
    assert bench.task(tasks[0])["status"] == "open"


def test_a_big_id_keeps_its_digits_from_the_form_to_the_export(bench):
    [task] = bench.start({"id": BIG, "note": "old"}, output={})
    page = bench.open(task)
    expect(page.get_by_role("textbox", name="Id", exact=True)).to_have_value(str(BIG))
    page.get_by_role("textbox", name="Note").fill(MARKUP)
    page.keyboard.press("Control+Enter")
    assert bench.passed_on(task) == {"id": BIG, "note": MARKUP}

    page.goto(f"/inbox/history/?who=me&flow={bench.name}")
    expect(page.locator("ins")).to_contain_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    [row] = csv.DictReader(io.StringIO(Path(download.value.path()).read_text("utf-8-sig")))
    assert json.loads(row["final"]) == {"id": BIG, "note": MARKUP}


@pytest.mark.parametrize("when", ["before it connects", "while it is down"])
def test_a_page_catches_up_with_a_run_that_ended_unseen(bench, when):
    [task] = bench.start({"text": "hi"})
    page, held, cut = bench.open(), [], when == "while it is down"
    page.route_web_socket(f"**/ws/inbox/{task['id']}/", held.append)
    page.goto(f"/inbox/{task['id']}/")

    def next_socket():
        while not held:
            page.wait_for_timeout(50)
        return held.pop()

    socket = next_socket()
    if cut:
        socket.close(code=1012)
        socket = next_socket()
    bench.api.post(f"/runs/{task['run']}/cancel")
    socket.connect_to_server()
    expect(page.get_by_text("This task is closed")).to_be_visible()
    page.errors.clear()
