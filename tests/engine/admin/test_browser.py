"""The editor in Chromium."""

import csv
import re

from playwright.sync_api import expect

ADD = "/admin/engine/flow/add/"
TEXT = """\
name: NAME  # Stays
nodes:
  a:
    tool: echo
    input: {big: 123456789012345678901234567890, nothing: null}
  b:
    tool: echo
    input: {x: "{{ a.big }}"}
"""


def card(page, name):
    return page.locator(f'.board-node[data-name="{name}"] .board-card')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.locator("#panel").get_by_label(label, exact=True)


def settled(page):
    expect(page.locator("#editor")).to_have_attribute("aria-busy", "false")


def rename(page, name):
    settled(page)
    field(page, "Node name").fill(name)
    page.keyboard.press("Enter")
    expect(card(page, name)).to_be_visible()


def map_field(page, what, name, source):
    page.get_by_label(f"New {what}").fill(name)
    page.keyboard.press("Enter")
    page.get_by_label(f"Insert a field into {name}").select_option(source)


def write(page, text):
    button(page, "YAML").click()
    page.get_by_label("Definition").fill(text)
    button(page, "Canvas").click()
    settled(page)


def publish(page, note=""):
    button(page, "Publish…").click()
    page.get_by_label("Note", exact=True).fill(note)
    button(page, "Publish").click()


def test_a_flow_is_drawn_tested_published_and_fed_a_file(site, open_page, name):
    page = open_page(site, "admin", ADD, viewport={"width": 1440, "height": 900})
    field(page, "Name").fill(name)
    button(page, "Add keywords").click()
    settled(page)
    field(page, "Node name").fill("words")
    field(page, "Words").fill("refund\nlawyer")  # Before the rename has been answered.
    expect(card(page, "words")).to_be_visible()
    expect(field(page, "Text")).to_have_value("{{ input.text }}")

    button(page, "Add echo").click()
    rename(page, "verdict")
    map_field(page, "input", "hits", "words.count")
    page.locator("summary", has_text="Review").click()
    field(page, "Ask when").fill("{{ outptu.hits > 1 }}")
    expect(card(page, "verdict")).to_contain_text("Unknown name 'outptu'")
    expect(field(page, "Ask when")).to_have_attribute("aria-invalid", "true")
    field(page, "Ask when").fill("{{ output.hits > 1 }}")
    field(page, "Question").fill("Is this a complaint?")

    button(page, "Add probe_once").click()
    rename(page, "notify")
    button(page, "Add echo").drag_to(page.locator("#board"), target_position={"x": 40, "y": 40})
    expect(card(page, "echo")).to_be_visible()
    rename(page, "result")
    page.get_by_label("Connect verdict to…").drag_to(card(page, "result"))
    expect(button(page, "Disconnect verdict")).to_be_visible()
    button(page, "Flow settings").click()
    map_field(page, "output", "hits", "verdict.hits")

    button(page, "Test").click()
    page.locator("#test-form").get_by_label("text").fill("A refund, or my lawyer calls")
    button(page, "Start test run").click()
    expect(page.locator(".question")).to_contain_text("Is this a complaint?")
    page.get_by_label("Output, as JSON").fill('{"hits": 7}')
    button(page, "Save edit").click()
    expect(page.locator("#test-output dd")).to_have_text("7")
    expect(page.locator('#test-graph [data-step="notify"]')).to_contain_text("Not called")
    page.locator('#test-graph [data-step="notify"] a').click()
    expect(page.locator("#test-step-notify")).to_have_attribute("open", "")
    run = page.get_by_role("link", name="Full page").get_attribute("href").split("/")[2]
    assert (site.probe.count("notify", run=run), site.api().tasks(run=run)) == (0, [])

    publish(page, "Drawn")
    expect(page.get_by_text(f"Published {name} v1")).to_be_visible()

    page.get_by_role("link", name="Run a file").click()
    rows = b"Text\nThank you\nI want a refund\n"
    page.locator("#file").set_input_files({"name": "rows.csv", "mimeType": "text/csv", "buffer": rows})
    button(page, "Upload and preview").click()
    page.locator("#start-rows").click()
    expect(page.get_by_text("2 of 2 runs finished")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Results as CSV").click()
    results = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["input.text"], row["output.hits"]) for row in results] == [
        ("Thank you", "0"),
        ("I want a refund", "1"),
    ]


def test_the_keyboard_alone_edits_the_graph_and_the_yaml_loses_nothing(site, open_page, name):
    page, text = open_page(site, "admin", ADD), TEXT.replace("NAME", name)
    write(page, text)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            settled(page)

    press("/", *"wait", "Enter")
    expect(card(page, "wait")).to_be_focused()
    card(page, "b").focus()
    press("c")
    card(page, "wait").focus()
    press("Enter")
    expect(button(page, "Disconnect b from wait")).to_be_attached()
    card(page, "a").focus()
    press("F2", *"top", "Enter", "Escape", "ArrowDown")
    expect(card(page, "b")).to_be_focused()
    expect(field(page, "x")).to_have_value("{{ top.big }}")
    press("Delete")
    expect(card(page, "b")).to_have_count(0)
    press("Control+z")
    button(page, "Disconnect b from wait").click()
    button(page, "YAML").click()
    renamed = text.replace(" a:", " top:").replace("a.big", "top.big")
    expect(page.get_by_label("Definition")).to_have_value(f"{renamed}  wait:\n    tool: wait\n")
    press(*["Control+z"] * 4)
    expect(page.get_by_label("Definition")).to_have_value(text)
    press("Control+Shift+z")
    expect(page.get_by_label("Definition")).to_have_value(re.compile("wait"))


def test_approval_is_asked_for_always_or_by_a_rule(site, open_page, name):
    page, text = open_page(site, "admin", ADD), TEXT.replace("NAME", name)
    write(page, text)
    card(page, "b").click()
    page.locator("summary", has_text="Review").click()
    label = "Ask for approval before the call"
    expect(page.get_by_label("Insert a field into Ask when")).to_contain_text("confidence")
    expect(page.get_by_label(f"Insert a field into {label}")).not_to_contain_text("confidence")
    field(page, label).fill("yes")
    expect(field(page, label)).to_have_attribute("aria-invalid", "true")
    field(page, label).fill("true")
    expect(field(page, label)).not_to_have_attribute("aria-invalid", "true")
    field(page, label).fill("{{ a.big > 1000 }}")
    settled(page)
    card(page, "a").click()
    expect(field(page, "Node name")).to_have_value("a")
    rename(page, "order")
    card(page, "b").click()
    expect(field(page, label)).to_have_value("{{ order.big > 1000 }}")


def test_two_admins_see_each_others_work_before_replacing_it(site, open_page, name):
    first, text = open_page(site, "admin", ADD), TEXT.replace("NAME", name)
    write(first, text)
    publish(first)
    expect(first.get_by_text(f"Published {name} v1")).to_be_visible()
    second = open_page(site, "admin", first.url)
    field(first, "Description").fill("From the first")
    button(first, "Save draft").click()
    expect(first.locator("#save-state")).to_have_text("Draft saved", use_inner_text=True)

    field(second, "Description").fill("From the second")
    second.keyboard.press("Control+s")
    expect(second.locator("#overtaken del")).to_contain_text("From the first")
    button(second, "Take theirs").click()
    expect(field(second, "Description")).to_have_value("From the first")
    publish(second, "Described")
    expect(second.get_by_text(f"Published {name} v2")).to_be_visible()

    second.get_by_role("link", name="Versions").click()
    expect(second.locator(".lines ins")).to_contain_text("From the first")
    second.locator("a.version", has_text="v1").click()
    button(second, "Roll back to v1").click()
    expect(second.locator("a.version").first).to_contain_text("Rolled back to version 1")
