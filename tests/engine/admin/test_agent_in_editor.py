"""An agent is drawn and tested in the editor, in Chromium."""

import json

from playwright.sync_api import expect

from tests.engine.admin.test_browser import ADD, button, card, field, settled
from tests.support.model import calls

TOOLS = {"refund": {"tool": "probe_once", "config": {"key": "refund"}, "review": {"before": True}}}


def test_an_agent_is_drawn_and_tested_with_no_side_effect(deploy, model, open_page):
    model.script = [calls(("refund", {"amount": 90})), "It is refunded."]
    site = deploy(env={"TOOLSNODE_LLM_URL": model.url})
    page = open_page(site, "admin", ADD, viewport={"width": 1440, "height": 900})
    field(page, "Name").fill("support")
    button(page, "Add agent").click()
    settled(page)
    field(page, "Allowed tools").fill(json.dumps(TOOLS))
    field(page, "Prompt").fill("{{ input.text }}")
    field(page, "Bound values").fill('{"refnud": {"customer": "c-7"}}')
    expect(card(page, "agent")).to_contain_text("Did you mean 'refund'?")
    field(page, "Bound values").fill('{"refund": {"customer": "c-7"}}')
    expect(card(page, "agent")).not_to_contain_text("Did you mean")

    button(page, "Test").click()
    page.locator("#test-form").get_by_label("text").fill("It broke.")
    button(page, "Start test run").click()
    expect(page.locator(".question")).to_contain_text("agent.refund")
    button(page, "Accept").click()
    expect(page.locator("#test-output")).to_contain_text("It is refunded.")
    assert (len(model.requests), site.probe.count("refund")) == (2, 0)
