"""A reviewer leads an agent through its tasks in a browser, while every process is restarted in between."""

import json

from playwright.sync_api import expect

from tests.review.browser_queue import MARKUP, ready
from tests.support.model import calls
from tests.support.waiting import until

FLOW = """
name: support
nodes:
  support:
    tool: agent
    config:
      tools:
        find_order: {tool: probe, config: {key: find, output: {item: Kettle, total: 90, status: delivered}}}
        refund:
          tool: probe_once
          config: {key: refund}
          parameters:
            properties: {order: {type: string}, amount: {type: number, title: Euros}}
            required: [order, amount]
          review: {before: true, editable: [amount]}
        voucher: {tool: probe_once, config: {key: voucher}, review: {before: true}}
    input:
      system: You help the customers of a kitchen shop.
      prompt: "{{ input.text }}"
      bind: {refund: {customer: "{{ input.customer }}"}}
    review: {when: true}
output: {reply: "{{ support.text }}"}
"""
ASKED = "My kettle, order 1042, came with a cracked lid. I would like my money back."
SCRIPT = [
    calls(("find_order", {"order": "1042"})),
    calls(
        ("refund", {"order": "1042", "amount": 90}),
        say=f"The order was delivered, so I will refund it. {MARKUP}",
    ),
    calls(("voucher", {"percent": 50})),
    "We have refunded 40 euros for the lid.",
    "We are sorry about the lid, and have refunded 40 euros.",
]


def test_a_reviewer_lowers_one_call_declines_another_and_sends_the_reply_back(deploy, mode, model, open_page):
    model.script = SCRIPT
    site = deploy(mode, env={"TOOLSNODE_LLM_URL": model.url, "TOOLSNODE_LEASE_SECONDS": 2})
    api = site.api("admin")
    run = api.start(api.publish(FLOW), {"text": ASKED, "customer": "c-7"})
    page, seen = open_page(site, "reviewer"), [0]

    def next_task_after_a_restart():
        until(lambda: [task for task in api.tasks(run) if task["id"] > seen[-1]])
        page.goto("about:blank")  # An open page would log that its socket has broken.
        site.kill_all()
        site.start()
        [task] = api.tasks(run)
        seen.append(task["id"])
        page.goto(f"/inbox/{task['id']}/")
        return ready(page, task).locator("#conversation")

    conversation = next_task_after_a_restart()
    for words in (ASKED, "find_order", "item: Kettle", MARKUP):
        expect(conversation).to_contain_text(words)
    expect(conversation.locator(".is-focus")).to_contain_text("amount: 90")
    page.get_by_role("textbox", name="Euros").fill("40")
    page.get_by_role("button", name="Approve with changes").click()

    conversation = next_task_after_a_restart()
    expect(conversation.locator(".tool-call", has_text="Made with changes").locator("ins")).to_have_text("40")
    page.keyboard.press("x")
    page.keyboard.type("No vouchers on top of a refund.")
    page.keyboard.press("Control+Enter")

    conversation = next_task_after_a_restart()
    expect(conversation.locator(".tool-call", has_text="Declined")).to_contain_text("No vouchers")
    page.keyboard.press("b")
    page.keyboard.type("Apologise first.")
    page.keyboard.press("Control+Enter")

    conversation = next_task_after_a_restart()
    expect(conversation.locator(".from-reviewer")).to_contain_text("Apologise first.")
    expect(page.locator(".revision ins").first).to_be_visible()
    page.keyboard.press("Enter")
    assert api.wait(run, "succeeded")["output"] == {"reply": SCRIPT[-1]}

    assert [len(request["messages"]) for request in model.requests] == [2, 4, 6, 8, 10]
    assert model.told(2)[0]["arguments"] == {"order": "1042", "amount": 40}
    assert model.told(3)[0]["error"].endswith("Their comment: No vouchers on top of a refund.")
    assert "Apologise first." in model.requests[4]["messages"][-1]["content"]
    assert "c-7" not in json.dumps([request["tools"] for request in model.requests])
    assert [each["input"] for each in site.probe.calls("refund")] == [
        {"order": "1042", "amount": 40, "customer": "c-7"}
    ]
    assert (site.probe.count("find"), site.probe.count("voucher")) == (1, 0)

    page = open_page(site, "operator", f"/runs/{run['id']}/")
    expect(page.locator("#run-conversation .from-assistant").last).to_contain_text(SCRIPT[-1])
    page.locator("#run-conversation summary", has_text="refund").click()
    page.locator("#run-conversation").get_by_role("link", name="support[3][0]").click()
    expect(page.locator("#step-decision")).to_contain_text("Edited by")


def test_enter_does_not_approve_a_repeat(deploy, mode, model, open_page):
    model.script = [SCRIPT[1], SCRIPT[1], "Done."]
    site = deploy(mode, env={"TOOLSNODE_LLM_URL": model.url})
    api = site.api("admin")
    run = api.start(api.publish(FLOW), {"text": ASKED, "customer": "c-7"})
    api.decide(until(lambda: api.tasks(run))[0], "accept")
    [task] = until(lambda: [task for task in api.tasks(run) if task["repeats"]])
    page = open_page(site, "reviewer", f"/inbox/{task['id']}/")
    ready(page, task)
    page.evaluate("() => { window.sent = 0; document.addEventListener('submit', () => sent++, true); }")
    page.keyboard.press("Enter")
    page.get_by_role("textbox", name="Euros").press("Enter")
    page.keyboard.press("Control+Enter")
    assert page.evaluate("sent") == 0
    page.get_by_role("button", name="Approve a second time").click()
    until(lambda: site.probe.count("refund") == 2)
