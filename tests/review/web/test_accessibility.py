from pathlib import Path

from playwright.sync_api import expect

from tests.review.browser_queue import MARKUP
from tests.review.flows import LABELS

AXE = Path(__file__).parents[2] / "vendor" / "axe-core" / "axe.min.js"
# Colours fade from one scheme to the other. Preloading styles would break the content security policy.
SERIOUS = """async () => {
    for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
    const {violations} = await axe.run({resultTypes: ["violations"], preload: false});
    return violations
        .filter(({impact}) => ["serious", "critical"].includes(impact))
        .flatMap(({id, nodes}) => nodes.map((node) => `${id}: ${node.target}: ${node.failureSummary}`));
}"""
FIELDS = {
    "label": "ok",
    "confidence": 0.4,
    "urgent": True,
    "count": 3,
    "tags": ["a", MARKUP],
    "address": {"city": "Oslo"},
    "reply": "Line one\nline two",
    "nothing": None,
}


def faults(page, name, images=False):
    """What is wrong with the page, wide and narrow, in light and in dark."""
    page.evaluate(AXE.read_text())
    found = []
    for scheme, width in (("light", 1280), ("dark", 1280), ("light", 360), ("dark", 360)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        here = page.evaluate(SERIOUS)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            here.append("It scrolls sideways.")
        if page.locator("main img[onerror]" if images else "main img").count():
            here.append("Markup became an element.")
        found += [f"{name}, {scheme}, {width}: {each}" for each in here]
    return found


def test_the_pages_are_accessible_fit_a_phone_and_show_markup_as_text(bench):
    given = {"text": f"{MARKUP} {'long' * 40}"}
    review = {"prompt": MARKUP, "priority": 2, "deadline": 0.001}
    edited, task = bench.start(given, given, output=FIELDS, review=review)
    [approval] = bench.start({"text": "Please refund my kettle"}, review={"before": True, "deadline": 9000})
    [disputed] = bench.start({"text": "You absolute muppet"}, review={"quorum": 2}, output_schema=LABELS)
    bench.api.decide(edited, "edit", output=FIELDS | {"label": MARKUP}, comment=MARKUP, seconds=4)
    bench.api.decide(disputed, "edit", output={"label": "abuse"}, comment=MARKUP)
    bench.deployment.api("operator").decide(disputed)
    bench.api.post(f"/tasks/{approval['id']}/assign", json={"user": "operator"})

    page = bench.open()
    bench.api.post(f"/tasks/{task['id']}/claim")
    page.get_by_label(f"Select task {task['id']}").check()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    found = faults(page, "bulk question")
    page.get_by_role("button", name="Accept 1 task").click()
    expect(page.locator("#bulk-results")).to_contain_text("Not decided: 1.")
    bench.api.post(f"/tasks/{task['id']}/release")
    page.get_by_label(f"Select task {task['id']}").check()
    found += faults(page, "inbox")
    for name, each in {"task": task, "approval": approval, "disputed": disputed, "decided": edited}.items():
        page.goto(f"/inbox/{each['id']}/")
        found += faults(page, name)
    bench.hold(600)
    bench.deployment.api("operator").decide(approval)
    bench.deployment.api("operator").decide(task, "edit", output=FIELDS | {"count": 4}, comment=MARKUP)
    page.goto(f"/inbox/history/?who=me&flow={bench.name}")
    found += faults(page, "history")

    assert not found, "\n".join(found)
