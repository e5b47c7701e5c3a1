import io
import os

from PIL import Image
from playwright.sync_api import expect

from tests.review.guests.conftest import ADDRESS, link_in
from tests.support.waiting import until

FLOW = """
name: delivery
nodes:
  confirm:
    tool: human
    input: {prompt: "Did order {{ input.order }} arrive complete?"}
    review: {guest: "{{ input.email }}", lead: [input.order, input.photo]}
    output_schema:
      required: [state, boxes]
      properties:
        state: {title: State, enum: [complete, damaged, missing]}
        boxes: {title: Boxes received, type: integer}
        notes: {title: Notes, type: array, items: {type: string}}
"""


def test_a_guest_answers_on_a_phone(deploy, mode, mailbox, open_page):
    site = deploy(mode, start=False)
    site.env |= {
        "TOOLSNODE_BASE_URL": site.url,
        "TOOLSNODE_EMAIL_FROM": "flows@example.com",
        "TOOLSNODE_CREDENTIAL_SMTP": os.environ["TOOLSNODE_CREDENTIAL_SMTP"],
    }
    site.start()
    api = site.api("admin")
    Image.new("RGB", (320, 200), "tan").save(picture := io.BytesIO(), "PNG")
    photo = api.post("/attachments", files={"file": ("pallet.png", picture.getvalue())}).json()
    run = api.start(api.publish(FLOW), {"email": ADDRESS, "order": "PO-7", "photo": photo})
    until(lambda: mailbox)
    link = link_in(mailbox[0][1])

    page, referrers = open_page(site, None, viewport={"width": 390, "height": 800}), set()
    page.on("request", lambda request: referrers.add(request.headers.get("referer", "")))
    page.goto(link)
    expect(page.get_by_role("heading", level=1)).to_have_text("Did order PO-7 arrive complete?")
    expect(page.locator("attached-file img")).to_have_js_property("naturalWidth", 320)
    page.get_by_role("button", name="简体中文").click()
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
    page.get_by_role("button", name="English").click()
    expect(page.locator("html")).to_have_attribute("lang", "en")
    page.get_by_label("damaged").check()
    page.get_by_role("button", name="Add an item").click()
    expect(page.locator(".is-list textarea")).to_be_visible()
    page.wait_for_load_state()
    page.locator(".is-list textarea").fill("One box is wet")
    page.get_by_label("Boxes received").fill("many")
    page.get_by_role("button", name="Send answer").click()
    expect(page.locator(".field-error")).to_be_visible()
    page.wait_for_load_state()  # Its styles, and the script that moves the focus to the fault.
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_label("Boxes received").fill("3")
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_role("heading")).to_have_text("Thank you")
    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text("Already answered")

    api.wait(run, "succeeded")
    output = api.get(f"/runs/{run['id']}/steps/confirm").json()["output"]
    assert output == {"state": "damaged", "boxes": 3, "notes": ["One box is wet"]}
    assert not any(link in each for each in (*referrers, *(process.output for process in site.processes)))
