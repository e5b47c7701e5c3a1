from playwright.sync_api import expect

from tests.review.browser_queue import MARKUP, BrowserQueue, ready
from tests.support.waiting import until

DRAFT = "Dear customer, your parcel is late. We cannot say when it will arrive, and we will not refund it."


def test_a_round_is_sent_back_by_keyboard_and_the_next_task_shows_what_changed(deployment, open_page):
    bench = BrowserQueue(deployment, open_page)
    reply = {
        "tool": "probe",
        "config": {"revise": "text"},
        "review": {"when": True, "queue": bench.name},
        "loop": {"until": "{{ index == 1 }}", "next": {"text": "{{ output.text }}"}, "max": 3},
    }
    run = bench.api.start(bench.api.publish({"name": bench.name, "nodes": {"reply": reply}}), {"text": DRAFT})

    def next_task(after=0):
        until(lambda: [each for each in bench.api.tasks(run) if each["id"] > after])
        return bench.api.tasks(run)[0]

    first = next_task()
    page = bench.open(first)
    page.keyboard.press("b")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#send_back")).to_contain_text("Say what should change.")
    page.keyboard.type(f"Sorry {MARKUP}")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".previous")).to_contain_text("sent back")

    second = next_task(first["id"])
    page.goto(f"/inbox/{second['id']}/")
    exchange = ready(page, second).locator("#earlier-answers")
    expect(exchange.locator(".comment")).to_have_text(f"Sorry {MARKUP}")
    expect(exchange.locator(".revision ins")).to_contain_text(MARKUP)
    expect(exchange.locator(".revision ins")).to_be_visible()
    page.keyboard.press("Enter")

    third = next_task(second["id"])
    assert (third["node"], third["earlier_answers"]) == ("reply[1]", [])
    bench.api.decide(third)
    assert bench.api.wait(run, "succeeded")["output"] == {"reply": {"text": f"{DRAFT} Sorry {MARKUP}"}}
