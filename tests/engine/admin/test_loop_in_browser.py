"""A loop in the editor and in a test run, in Chromium."""

from playwright.sync_api import expect

from tests.engine.admin.test_browser import ADD, button, card, field, settled, write

TEXT = """\
name: NAME
nodes:
  polish:
    tool: probe
    config: {revise: text}
    input: {text: Hi}
    review: {when: "{{ index == 1 }}"}
output: {text: "{{ polish.text }}"}
"""


def test_a_loop_is_set_in_the_panel_and_a_round_of_its_test_run_is_sent_back(site, open_page, name):
    page = open_page(site, "admin", ADD, viewport={"width": 1440, "height": 900})
    write(page, TEXT.replace("NAME", name))
    card(page, "polish").click()
    settled(page)
    page.locator("#panel summary", has_text="Loop").click()
    field(page, "Repeat until").fill("{{ index == 2 }}")
    expect(card(page, "polish")).to_contain_text("needs `max`")
    field(page, "Input of the next round").fill('{"text": "{{ output.text }}!"}')
    field(page, "Most rounds").fill("4")
    expect(card(page, "polish")).not_to_contain_text("needs `max`")
    settled(page)

    button(page, "Test").click()
    button(page, "Start test run").click()
    node = page.locator('#test-graph [data-step="polish"]')
    expect(node).to_contain_text("round 2/4")
    page.get_by_label("Comment", exact=True).fill("there")
    button(page, "Retry").click()
    expect(page.get_by_label("Output, as JSON")).to_contain_text("Hi! there")
    button(page, "Accept").click()
    expect(page.locator("#test-output dd")).to_have_text("Hi! there!")
    expect(node).to_contain_text("3 rounds")
