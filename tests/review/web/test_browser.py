import re

from playwright.sync_api import expect

from tests.review.browser_queue import BIG, MARKUP, BrowserQueue, ready
from tests.review.flows import LABELS
from tests.support.accounts import PASSWORD
from tests.support.waiting import until


def test_tasks_come_and_go_without_a_reload(deployment, open_page):
    bench = BrowserQueue(deployment, open_page)
    page = bench.open()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    [task] = bench.start({"text": MARKUP})
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    bench.api.decide(task)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_twenty_tasks_are_cleared_by_keyboard_alone(bench):
    tasks = bench.start(*({"text": f"comment {n}"} for n in range(20)), output_schema=LABELS)
    page = bench.open()
    page.keyboard.press("n")
    page.wait_for_url(re.compile(r"/inbox/\d+/"))
    loads = []
    page.on("load", loads.append)

    labels = {}
    for n in range(20):
        expect(ready(page).locator("#task[data-mine]")).to_be_visible()
        task = page.locator("#task").get_attribute("data-task")
        labels[int(task)] = "abuse" if n % 2 else "ok"
        for key in ["3", "Enter"] if n % 2 else ["Enter"]:
            page.keyboard.press(key)
        expect(page.locator(".previous")).to_contain_text(f"Task {task} {'saved' if n % 2 else 'accepted'}")

    expect(page.get_by_role("heading", name="You are through")).to_be_visible()
    assert {task["id"]: bench.passed_on(task)["label"] for task in tasks} == labels
    assert loads == []


def test_untouched_fields_keep_their_exact_values(bench):
    odd = {
        "id": BIG,
        "2": 1.0,
        "1": "\r\na\r\nb",
        "mixed": "a\rb\n",
        "nul": "\0",
        "none": None,
        "no": [],
        MARKUP: MARKUP,
    }
    untouched, edited = bench.start(*[odd | {"urgent": True}] * 2, output={}, review={"prompt": MARKUP})
    page = bench.open(untouched)
    expect(page.get_by_role("heading", name=MARKUP).last).to_be_visible()
    page.keyboard.press("Enter")

    expect(page.locator(".previous")).to_contain_text("accepted")
    expect(page.locator("#answer").get_by_label("Id", exact=True)).to_have_value(str(BIG))
    page.locator("#answer").get_by_label("Urgent").uncheck()
    expect(page.locator("#answer .difference")).to_have_text(
        re.compile(r"^\s*urgent\s+true\s+became\s+false\s*$")
    )
    page.get_by_role("button", name="Save edit").click()

    assert repr(bench.passed_on(untouched)) == repr(odd | {"urgent": True})
    assert repr(bench.passed_on(edited)) == repr(odd | {"urgent": False})


def test_a_broken_minimum_is_shown_at_its_field_with_the_edits_kept(bench):
    schema = {
        "properties": {"count": {"type": "integer", "minimum": 1}, "tags": {"items": {"type": "string"}}}
    }
    [task] = bench.start({"count": 2, "tags": ["a"]}, output={}, output_schema=schema)
    page = bench.open(task)
    form = page.locator("#answer")
    form.get_by_label("Count", exact=True).fill("0")
    form.get_by_role("button", name="Add an item").click()
    expect(form.get_by_label("2", exact=True)).to_be_focused()
    page.keyboard.type("b")
    page.keyboard.press("Control+Enter")

    expect(form.get_by_label("Count", exact=True)).to_have_accessible_description(
        re.compile("Enter 1 or more")
    )
    assert bench.task(task)["status"] == "open"
    form.get_by_label("Count", exact=True).fill("3")
    page.keyboard.press("Enter")
    assert bench.passed_on(task) == {"count": 3, "tags": ["a", "b"]}


def test_with_no_proposal_enter_goes_to_the_form(bench):
    [task] = bench.start({}, config={"fail": True}, output_schema=LABELS)
    page = bench.open(task)
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name="ok")).to_be_focused()

    page.keyboard.press("2")
    page.keyboard.press("Enter")
    assert bench.passed_on(task) == {"label": "spam"}


def test_one_of_many_labels_is_found_by_searching(bench):
    labels = ["ok", *(f"topic_{n}" for n in range(30)), "card_lost"]
    [task] = bench.start({}, output_schema={"properties": {"label": {"enum": labels}}})
    page = bench.open(task)
    page.keyboard.type("/card lo\n\n")
    assert bench.passed_on(task)["label"] == "card_lost"


def test_a_draft_survives_a_reload_and_an_expired_sign_in(bench):
    [task] = bench.start({"text": "old"})
    page = bench.open(task)
    text = page.locator("#answer").get_by_label("Text", exact=True)
    text.fill("a mistake")
    page.keyboard.press("Escape")
    expect(page.locator("#answer .difference")).to_contain_text("a mistake")
    page.keyboard.press("z")
    expect(text).to_have_value("old")

    text.fill("new")
    page.keyboard.press("Escape")
    page.keyboard.type("cMy reason")
    page.reload()
    expect(text).to_have_value("new")

    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save edit").click()
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Save edit").click()

    assert bench.passed_on(task)["text"] == "new"
    assert bench.task(task)["decision"]["comment"] == "My reason"
    page.errors.clear()  # The socket is refused while nobody is signed in.


def test_a_form_that_a_rerun_made_stale_is_refused(bench):
    [old] = bench.start({"text": "old"})
    page = bench.open(old)
    page.locator("#answer").get_by_label("Label").fill("spam")
    bench.api.post(f"/runs/{old['run']}/rerun", json={"node": "first", "output": {"text": "new"}})
    link = page.get_by_role("link", name="Open the step's new task")
    expect(link).to_be_visible()
    expect(page.locator("#answer").get_by_label("Label")).to_have_value("spam")

    page.keyboard.press("Control+Enter")
    expect(page.locator(".refusal")).to_contain_text("its step was run again")
    link.click()
    expect(page.get_by_role("region", name="Content")).to_contain_text("new")


def test_skip_moves_on_and_reject_asks_first(bench):
    bench.start({}, {})
    first, second = bench.api.tasks(queue=bench.name)
    page = bench.open(first)
    page.keyboard.press("s")
    expect(page.locator("#task")).to_have_attribute("data-task", str(second["id"]))

    ready(page).keyboard.press("x")
    expect(page.get_by_role("dialog", name="Stop this run?")).to_be_visible()
    assert bench.task(second)["status"] == "open"
    page.keyboard.press("Control+Enter")

    expect(page.get_by_text("Nothing is free but the task that you skipped.")).to_be_visible()
    assert bench.api.wait(second["run"], "failed")["steps"]["judge"]["error"]["kind"] == "rejected"


def test_retry_sends_the_edited_input(bench):
    [task] = bench.start({"text": "old"})
    page = bench.open(task)
    page.keyboard.press("r")
    page.get_by_role("dialog").get_by_label("Text", exact=True).fill("new")
    page.keyboard.press("Control+Enter")

    until(lambda: [each["input"] for each in bench.api.tasks(task["run"])] == [{"text": "new"}])


def test_an_edit_claims_until_the_page_is_left(deploy, mode, open_page):
    bench = BrowserQueue(deploy(mode, env={"TOOLSNODE_CLAIM_SECONDS": 4}), open_page)
    [task] = bench.start({"text": "hi"}, output_schema=LABELS)
    page, other = bench.open(task), bench.open(task, "admin")
    assert bench.task(task)["claimed_by"] is None

    page.keyboard.press("2")
    expect(other.get_by_text("operator is working on this task.")).to_be_visible()
    first = bench.task(task)["claimed_until"]
    until(lambda: (bench.task(task)["claimed_until"] or "") > first)
    page.keyboard.press("i")
    expect(other.get_by_text("operator is working on this task.")).to_be_hidden()


def test_leading_fields_come_first_with_keyword_hits_marked(bench):
    inputs = {"id": 7, "text": "A Free  gift, not freedom (c++)", "hits": ["free gift", "free", "c++"]}
    [task] = bench.start(inputs, review={"lead": ["input.text", "first.hits.0"]})
    content = bench.open(task).get_by_role("region", name="Content")

    expect(content.get_by_role("heading")).to_have_text(["text", "first.hits.0"])
    expect(content.locator("mark")).to_have_text(["Free gift", "c++", "free gift"])
