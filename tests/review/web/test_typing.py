"""A decision is for the task that the person saw, with the values that they last entered."""

import re
import time

from playwright.sync_api import expect

from tests.review.browser_queue import BrowserQueue, ready
from tests.review.flows import LABELS
from tests.support.accounts import PASSWORD
from tests.support.waiting import until

TAGS = {"properties": {"tags": {"type": "array", "items": {"type": "string"}}}}


class SlowLink:
    """Keeps the page's requests to matching addresses from the server until `deliver`."""

    def __init__(self, page, pattern):
        self.page, self.pattern, self.held = page, pattern, []
        page.route(pattern, lambda route: route.continue_() if self.held is None else self.held.append(route))

    def deliver(self):
        while not self.held:
            self.page.wait_for_timeout(10)
        held, self.held = self.held, None
        for route in held:
            route.continue_()


class Keyboard:
    """Sends keys and clicks that bear a chosen time, so that a busy machine does not stretch their gaps."""

    def __init__(self, page):
        self.page, self.session = page, page.context.new_cdp_session(page)

    def enter(self, at, **options):
        self.press("Enter", at, **options)

    def press(self, key, at, **options):
        for kind in ("keyDown", "keyUp"):
            event = {"type": kind, "key": key, "timestamp": at, **options}
            self.session.send("Input.dispatchKeyEvent", event)

    def click(self, locator, at, count=1):
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "button": "left", "timestamp": at}
            self.session.send("Input.dispatchMouseEvent", event | {"clickCount": count})


def shows(page, task):
    expect(page.locator("#task")).to_have_attribute("data-task", str(task["id"]))


def in_order(tasks):
    return sorted(tasks, key=lambda task: task["id"])


def test_a_repeated_key_or_click_never_pays_the_next_refund(deployment, open_page):
    bench = BrowserQueue(deployment, open_page)
    refunds = ({"amount": n} for n in range(5))
    tasks = in_order(bench.start(*refunds, review={"before": True, "below": None}, tool="probe_once"))
    page = bench.open(tasks[0])
    keyboard, approve = Keyboard(page), page.get_by_role("button", name="Approve")
    decisions = []
    page.on("request", lambda request: request.url.endswith("/decision/") and decisions.append(request))
    acts = [
        (keyboard.enter, lambda at: keyboard.enter(at + 0.12)),
        (lambda at: keyboard.enter(at, modifiers=2), lambda at: keyboard.enter(at + 0.3, modifiers=2)),
        (lambda at: keyboard.click(approve, at), lambda at: keyboard.click(approve, at + 0.25)),
        (keyboard.enter, lambda at: keyboard.enter(time.time(), autoRepeat=True)),
    ]
    for n, (act, repeat) in enumerate(acts):
        at = time.time()
        act(at)
        ready(page, tasks[n + 1])
        repeat(at)
        expect(page.get_by_text("came too soon, and was not taken").first).to_be_visible()
        assert len(decisions) == n + 1
        ready(page)

    keyboard.click(approve, time.time(), count=2)
    assert len(decisions) == 4
    for task in tasks[:4]:
        bench.passed_on(task)
    assert bench.task(tasks[4])["status"] == "open"
    assert [deployment.probe.count("judge", run=task["run"]) for task in tasks] == [1, 1, 1, 1, 0]


def test_keys_while_an_answer_is_on_its_way_change_neither_task(bench):
    first, second = in_order(bench.start({"text": "one"}, {"text": "two"}, output_schema=LABELS))
    page = bench.open(first)
    link = SlowLink(page, "**/decision/")
    page.keyboard.type("2cwhy")
    page.keyboard.press("Control+Enter")
    page.keyboard.type(" not")
    page.keyboard.press("Backspace")
    page.get_by_role("radio", name="abuse").click(force=True)
    expect(page.locator("#not-taken")).to_be_visible()
    expect(page.get_by_role("radio", name="spam")).to_be_checked()
    expect(page.locator("#answer [name=comment]")).to_have_value("why")

    keyboard, at = Keyboard(page), time.time()
    keyboard.press("3", at)
    link.deliver()
    expect(ready(page, second).get_by_role("radio", name="ok")).to_be_checked()
    # This Enter was meant to save the 3, which was not taken.
    keyboard.enter(at + 0.95)
    ready(page, second).keyboard.press("s")
    expect(page.get_by_text("Nothing is free but the task that you skipped.")).to_be_visible()
    assert (bench.passed_on(first)["label"], bench.task(first)["decision"]["comment"]) == ("spam", "why")


def test_the_search_covers_every_label_and_an_exact_match_wins(bench):
    labels = ["ok", "top_up_failed", "pending_top_up", *(f"topic_{n}" for n in range(9)), "top_up", "lost"]
    output = {"label": "ok", "confidence": 0.4, "alternatives": [{"label": "lost", "confidence": 0.3}]}
    [task] = bench.start({}, output=output, output_schema={"properties": {"label": {"enum": labels}}})
    page = bench.open(task)
    page.keyboard.type("/ok")
    expect(page.get_by_text("No answer matches")).to_be_hidden()
    for typed, label in {"lost": "lost", "o": "ok", "top up f": "top_up_failed", "top_up": "top_up"}.items():
        page.keyboard.press("Escape")
        page.keyboard.type(f"/{typed}\n")
        expect(page.locator("#answer :checked")).to_have_value(f'"{label}"')
    page.keyboard.press("Enter")
    assert bench.passed_on(task)["label"] == "top_up"


def test_discarding_and_typing_do_not_wait_for_a_slow_link(bench):
    schema = {"properties": LABELS["properties"] | TAGS["properties"]}
    given = {"tags": ["a", "b"], "note": "n"}
    first, second = in_order(bench.start(given, given, output_schema=schema))
    page = bench.open(first)
    page.keyboard.type("2z\n")
    assert bench.passed_on(first)["label"] == "ok"

    form = ready(page, second).locator("#answer")
    link = SlowLink(page, "**/form/output/")
    form.get_by_role("button", name="Remove 1").click()
    form.get_by_label("2", exact=True).press("End")
    page.keyboard.type("c")
    link.deliver()
    expect(form.get_by_label("1", exact=True)).to_have_value("bc")
    page.keyboard.type("d")

    link = SlowLink(page, "**/form/output/")
    form.get_by_role("button", name="Add an item").click()
    page.keyboard.type("six 3z")
    page.keyboard.press("Backspace")
    page.keyboard.press("Control+Enter")
    link.deliver()
    assert bench.passed_on(second)["tags"] == ["bcd", "six 3"]


def test_a_row_is_typed_before_the_server_has_drawn_it(bench):
    [task] = bench.start({"rows": [{"item": "tea", "count": 1}]}, output={})
    page = bench.open(task)
    link = SlowLink(page, "**/form/output/")
    page.get_by_role("button", name="Add an item").click()
    for key in [*"jam", "Tab", "7", "Enter"]:
        page.keyboard.press(key)
    link.deliver()
    assert bench.passed_on(task)["rows"] == [{"item": "tea", "count": 1}, {"item": "jam", "count": 7}]


def test_typing_for_a_new_item_outlasts_a_cut_network(bench):
    [task] = bench.start({"tags": []}, output={}, output_schema=TAGS)
    page = bench.open(task)
    page.route("**/form/output/", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Add an item").click()
    page.keyboard.type("kept")
    expect(page.get_by_text("The request failed")).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(page.locator("#answer").get_by_label("1", exact=True)).to_have_value("kept")
    page.keyboard.press("Control+Enter")
    assert bench.passed_on(task) == {"tags": ["kept"]}
    page.errors.clear()  # The request that was cut.


def test_a_comment_and_edits_outlast_dialogs_and_undo(deployment, open_page):
    bench = BrowserQueue(deployment, open_page)
    bench.hold(600)
    [task] = bench.start({"text": "old"}, output_schema=LABELS)
    page = bench.open(task)
    abuse, comment = page.get_by_role("radio", name="abuse"), page.locator("#answer [name=comment]")

    def send_and_undo():
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("button", name="Undo")).to_be_enabled()
        sent = bench.deployment.api("operator").get(f"/tasks/{task['id']}").text
        page.keyboard.press("u")
        ready(page, task)
        return sent

    page.keyboard.type("3cFraud")
    page.keyboard.press("Escape")
    page.keyboard.type("x, surely")
    assert "Fraud, surely" in send_and_undo()
    expect(abuse).to_be_checked()

    page.keyboard.press("r")
    page.get_by_role("dialog").get_by_label("Text", exact=True).fill("new")
    assert "Fraud, surely" in send_and_undo()
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.locator("#retry").get_by_label("Text", exact=True)).to_have_value("new")

    ready(page).keyboard.type("3\n")
    expect(page.locator(".previous")).to_be_visible()
    page.goto(f"/inbox/history/?who=me&flow={bench.name}")
    page.get_by_role("button", name="Undo").click()
    expect(abuse).to_be_checked()
    expect(comment).to_have_value("Fraud, surely")
    assert bench.task(task)["claimed_by"] == "operator"

    ready(page).keyboard.press("z")
    page.reload()
    expect(ready(page).get_by_role("radio", name="ok")).to_be_checked()


def test_edits_on_screen_hold_the_task(deployment, open_page):
    bench = BrowserQueue(deployment, open_page)
    [task] = bench.start({"text": "hi"}, output_schema=LABELS)
    page = bench.open(task)

    def holder():
        return bench.task(task)["claimed_by"]

    page.keyboard.press("2")
    until(holder)
    page.get_by_role("link", name="Open the run").click()
    page.wait_for_url(re.compile("/runs/"))
    assert holder() == "operator"
    bench.deployment.api("operator").post(f"/tasks/{task['id']}/release")
    page.go_back()
    expect(page.get_by_role("radio", name="spam")).to_be_checked()
    until(holder)

    releases = []
    page.context.on("request", lambda request: request.url.endswith("/release/") and releases.append(request))
    tab = page.context.new_page()
    tab.goto(page.url)
    ready(tab).keyboard.press("i")
    tab.wait_for_url(re.compile(r"/inbox/\?"))
    assert (holder(), releases) == ("operator", [])

    bench.deployment.api("operator").post(f"/tasks/{task['id']}/release")
    until(holder)
    assert bench.api.post(f"/tasks/{task['id']}/decision", json={"action": "accept"}).status_code == 409
    page.keyboard.press("i")
    until(lambda: not holder())


def test_signing_in_again_leads_back_to_the_task_on_screen(bench):
    first, second = in_order(bench.start({}, {}))
    page = bench.open(first)
    page.keyboard.press("Enter")
    ready(page, second).keyboard.type("xNot ours")
    page.context.clear_cookies(name="sessionid")
    page.keyboard.press("Control+Enter")
    link = page.get_by_role("dialog").get_by_role("link", name="Sign in again")
    with page.context.expect_page() as opened:
        link.click(modifiers=["Control"])
    tab = opened.value
    tab.get_by_label("Username").fill("operator")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.keyboard.press("Enter")
    shows(tab, second)
    expect(tab.locator("#answer [name=comment]")).to_have_value("Not ours")

    page.get_by_role("dialog").get_by_role("button", name="Stop this run").click()
    expect(page.locator(".previous")).to_contain_text("rejected")
    expect(page.get_by_text("You were signed out")).to_be_hidden()
    page.errors.clear()  # The socket is refused while nobody is signed in.


def test_a_refusal_gives_its_true_reason_where_it_was_sent(bench):
    moved, taken = in_order(bench.start({}, {}, review={"queue": "default", "priority": 99}))
    page = bench.open(moved, "reviewer")
    page.goto(f"/inbox/{moved['id']}/")
    code = f"from review.models import Task; Task.objects.filter(id={moved['id']}).update(queue='elsewhere')"
    bench.deployment.cli("shell", "-c", code)
    ready(page).keyboard.press("Enter")
    expect(page.locator(".refusal")).to_contain_text("has moved to a queue that you do not work")
    expect(page.get_by_text("You were signed out")).to_be_hidden()

    page.get_by_role("button", name="Next task").click()
    ready(page, taken).keyboard.type("xNo")
    bench.api.post(f"/tasks/{taken['id']}/assign", json={"user": "admin"})
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("assigned to admin")
    expect(page.get_by_role("dialog").get_by_label("Comment")).to_have_value("No")

    operator = bench.open(taken)
    operator.keyboard.press("a")
    operator.get_by_label("Person").select_option("reviewer")
    bench.api.decide(taken)
    operator.get_by_role("button", name="Save", exact=True).click()
    expect(operator.get_by_role("dialog").get_by_role("alert")).to_contain_text("already been decided")
    bench.api.decide(moved)  # Other tests share this deployment.
    page.errors.clear()  # The socket of the moved task is refused.


def test_a_row_is_added_beside_an_error_and_keys_that_were_not_taken_stay_away(bench):
    [task] = bench.start({"total": 1, "rows": [{"item": "tea", "count": 1}]}, output={})
    page = bench.open(task)
    total, add = page.get_by_role("textbox", name="Total"), page.get_by_role("button", name="Add an item")

    def type_row(*keys):
        link = SlowLink(page, "**/form/output/")
        add.press("Enter")
        for key in keys:
            page.keyboard.press(key)
        return link

    total.fill("1,300.50")
    type_row("A", "B", "Tab", "4").deliver()
    expect(page.get_by_role("textbox", name="Count, row 2")).to_have_value("4")
    expect(total).to_have_value("1,300.50")
    expect(total).to_have_attribute("aria-invalid", "true")

    total.fill("1300.50")
    link = type_row("X", "Tab", "5")
    while not link.held:
        page.wait_for_timeout(10)
    link.held.pop().abort()
    expect(page.locator("#not-taken")).to_be_visible()
    type_row("C", "D", "Tab", "6", "Enter").deliver()
    rows = [{"item": item, "count": count} for item, count in [("tea", 1), ("AB", 4), ("CD", 6)]]
    assert bench.passed_on(task) == {"total": 1300.5, "rows": rows}
    page.errors.clear()  # The request that was cut.
