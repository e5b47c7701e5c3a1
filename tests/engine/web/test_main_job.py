"""The product's main job, in a browser: publish, start, review, and watch the run go on."""

from playwright.sync_api import expect

from tests.engine.web.test_browser import node
from tests.review.browser_queue import ready

FLOW = """\
name: NAME
input_schema: {type: object, properties: {text: {type: string}}, required: [text]}
nodes:
  read: {tool: probe}
  score:
    tool: probe
    needs: [read]
    config: {output: {label: fine, confidence: 0.4}}
    output_schema: {type: object, properties: {label: {enum: [fine, abuse]}}}
    review: {below: 0.8, queue: NAME}
  aside: {tool: probe, needs: [read], config: {gate: NAME}}
  act: {tool: probe, input: {verdict: "{{ score.label }}"}}
output: {verdict: "{{ act.verdict }}"}
"""


def test_a_reviewers_edit_finishes_the_run_in_another_window(deployment, open_page, name):
    source = FLOW.replace("NAME", name)
    admin = open_page(deployment, "admin", "/admin/engine/flow/add/")
    admin.get_by_role("button", name="YAML").click()
    admin.get_by_label("Definition").fill(source.replace("[read]", "[reed]", 1))
    expect(admin.locator(".fault")).to_contain_text("nodes.score.needs")
    expect(admin.locator(".source-lines .faulty")).to_have_text("7")
    admin.get_by_label("Definition").fill(source)
    admin.get_by_role("button", name="Publish…").click()
    admin.get_by_role("button", name="Publish", exact=True).click()
    expect(admin.get_by_text(f"Published {name} v1")).to_be_visible()

    inbox = open_page(deployment, "operator", "/inbox/")
    admin.get_by_role("link", name="Start a run").click()
    admin.get_by_label("text").fill(f"A comment for {name}")
    admin.get_by_role("button", name="Start the run").click()
    expect(node(admin, "score")).to_contain_text("Waiting")
    admin.evaluate("window.sameDocument = true")
    deployment.probe.open(name)
    expect(node(admin, "aside")).to_contain_text("Succeeded")
    expect(node(admin, "act")).to_contain_text("Pending")

    inbox.get_by_role("link", name=f"A comment for {name}").click()
    ready(inbox).locator("label", has_text="abuse").click()
    inbox.get_by_role("button", name="Save edit").click()

    expect(node(admin, "act")).to_contain_text("Succeeded")
    expect(admin.locator("#run-output dd")).to_have_text("abuse")
    node(admin, "score").click()
    expect(admin.locator("#step-decision")).to_contain_text("Edited by operator")
    expect(admin.locator("#step-proposal")).to_contain_text("fine")
    assert admin.evaluate("window.sameDocument")
    run = admin.url.split("/")[4]
    assert [deployment.probe.count(step, run=run) for step in ("read", "score", "aside", "act")] == [1] * 4
