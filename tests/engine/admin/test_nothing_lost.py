"""What is entered in the editor is kept, in Chromium."""

from playwright.sync_api import expect

from engine.core.definition.yaml_source import YamlSource
from tests.engine.admin.test_browser import ADD, button, card, field, settled, write
from tests.review.web.test_typing import SlowLink
from tests.support.accounts import PASSWORD

TEXT = "name: NAME\nnodes:\n  a: {tool: echo, input: {n: 1}, review: {when: true}}\noutput: '{{ a }}'\n"


def opened(site, open_page, name):
    page = open_page(site, "admin", ADD)
    write(page, TEXT.replace("NAME", name))
    card(page, "a").click()
    settled(page)
    return page


def expect_state(page, words):
    settled(page)
    expect(page.locator("#save-state")).to_have_text(words, use_inner_text=True)


def stored_draft(page):
    page.reload()
    button(page, "YAML").click()
    return page.get_by_label("Definition").input_value()


def test_a_save_has_what_was_entered_offline_and_the_name_being_typed(site, open_page, name):
    page = opened(site, open_page, name)
    page.keyboard.press("Control+s")
    expect_state(page, "Draft saved")

    page.route("**/check/", lambda route: route.abort())
    field(page, "Question").fill("Typed offline")
    field(page, "Ask when confidence is below").fill(".8")
    field(page, "Ask when the step fails").select_option("false")
    button(page, "Add echo").click()
    button(page, "Save draft").click()
    expect_state(page, "Unsaved changes")
    expect(page.locator("#refusal")).to_contain_text("did not answer")
    expect(field(page, "Question")).to_have_value("Typed offline")
    page.unroute("**/check/")
    page.errors[:] = [error for error in page.errors if "ERR_FAILED" not in error]

    field(page, "Node name").fill("renamed")
    page.keyboard.press("Control+s")
    expect_state(page, "Draft saved")
    expect(page.locator("#refusal")).to_be_hidden()
    text = stored_draft(page)
    for entered in ("prompt: Typed offline", "below: 0.8", "on_error: false", "renamed:", "{{ renamed }}"):
        assert entered in text


def test_after_a_new_sign_in_in_another_tab_it_saves_and_accept_takes_an_edited_answer(site, open_page, name):
    page = opened(site, open_page, name)
    page.context.clear_cookies(name="sessionid")
    field(page, "Question").fill("Typed signed out")
    expect(page.locator("#refusal")).to_contain_text("You are signed out")
    other = page.context.new_page()
    other.goto("/login/")
    other.get_by_label("Username").fill("admin")
    other.get_by_label("Password").fill(PASSWORD)
    other.keyboard.press("Enter")
    other.wait_for_url(lambda url: "/login/" not in url)
    other.close()
    button(page, "Save draft").click()
    expect_state(page, "Draft saved")

    button(page, "Test").click()
    button(page, "Start test run").click()
    page.get_by_label("Output, as JSON").fill('{"n": 7}')
    button(page, "Accept").click()
    expect(page.locator("#test-output dd")).to_have_text("7")
    assert "prompt: Typed signed out" in stored_draft(page)


def test_keys_after_a_new_fields_name_go_to_the_right_box_on_a_slow_link(site, open_page, name):
    page = open_page(site, "admin", ADD)
    write(page, f"name: {name}\nnodes:\n  pay: {{tool: echo}}\n")
    link = SlowLink(page, "**/check/")
    page.locator("#add-field").focus()
    page.keyboard.type("iban\nbic\n")
    page.locator("#add-output").focus()
    page.keyboard.type("n\n12")
    page.keyboard.press("Tab")
    page.keyboard.type("st\n{{ pay.sta")
    link.deliver()
    settled(page)
    page.keyboard.type("tus }}")
    expect(page.locator("#add-output")).to_have_value("")
    page.keyboard.press("Control+s")
    expect_state(page, "Draft saved")
    stored = YamlSource(stored_draft(page)).value
    assert list(stored["input_schema"]["properties"]) == ["iban", "bic"]
    assert stored["output"] == {"n": 12, "st": "{{ pay.status }}"}
