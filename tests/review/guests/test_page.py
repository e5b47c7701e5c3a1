import json
import re
from uuid import uuid4

from engine.attachments import upload
from review.models import Decision, Task
from tests.review.guests.conftest import ADDRESS

SCHEMA = {
    "properties": {"label": {"enum": ["ok", "spam"]}, "cost": {"readOnly": True}, "tags": {"type": "array"}}
}


def raw(value, part="output", intent="answer"):
    return {f"{part}-raw": "1", part: json.dumps(value), "intent": intent}


def test_a_guest_sees_the_prompt_the_lead_and_the_form_and_nothing_else(admin, work, newest_link, sign_in):
    proposal = {"label": "ok", "cost": "{{ input.margin }}", "tags": []}
    ask = {"tool": "human", "needs": ["first"], "output_schema": SCHEMA}
    ask["input"] = {"prompt": "<b>Yours?</b>", "proposal": proposal}
    ask["review"] = {"guest": "{{ input.to }}", "lead": ["input.text", "first.order"], "queue": "zebras"}
    flow = admin.publish({"name": "zebraflow", "nodes": {"first": {"tool": "echo"}, "ask": ask}})
    admin.start(flow, {"to": ADDRESS, "text": "Ten chairs", "order": "PO-7", "margin": "zebra margin"})
    work()
    link, browser = newest_link(), sign_in("admin")  # Being signed in adds nothing to the page.
    for page in (browser.get(link), browser.post(link, {"change": "raw output", "output-0": "spam"})):
        assert all(each in page.text for each in ("&lt;b&gt;Yours?", "Ten chairs", "PO-7", "ok"))
        assert "zebra" not in page.text
        assert set(re.findall(r'(?:href|action|src|hx-post)="(/[a-z]*)', page.text)) == {
            "/static",
            "/language",
        }
    assert "Thank you" in browser.post(link, raw({"label": "spam", "cost": 0})).text
    decision = Decision.objects.get()
    assert (decision.user, decision.output) == (None, {"label": "spam", "cost": "zebra margin"})


def test_without_a_lead_the_runs_input_is_not_shown(admin, work, newest_link, guest):
    nodes = {"ask": {"tool": "human", "output_schema": SCHEMA, "review": {"guest": ADDRESS}}}
    admin.start(admin.publish({"name": "ask", "nodes": nodes}), {"text": "zebra"})
    work()
    link = newest_link()
    assert "zebra" not in guest.get(link).text
    for wrong in (
        raw({"label": "other"}),
        raw({}) | {"comment": "x" * 10_001},
        {"intent": "answer", "output-base": "["},
    ):
        assert guest.post(link, wrong).status_code == 422
    assert Task.objects.get().is_open


def test_the_link_opens_only_the_attachments_that_its_page_shows(admin, work, newest_link, guest, users):
    shown, other, foreign = (upload(users["admin"], name.encode(), f"{name}.txt") for name in ("a", "b", "c"))
    nodes = {"ask": {"tool": "human", "review": {"guest": ADDRESS, "lead": ["input.shown"]}}}
    admin.start(
        admin.publish({"name": "ask", "nodes": nodes}), {"shown": shown.reference, "other": other.reference}
    )
    work()
    link = newest_link()
    assert f'href="{link}attachments/{shown.id}/"' in guest.get(link).text
    assert guest.get(f"{link}attachments/{shown.id}/").getvalue() == b"a"
    for id in (other.id, foreign.id, uuid4()):
        assert guest.get(f"{link}attachments/{id}/").status_code == 404
    assert guest.post(link, raw({"file": foreign.reference})).status_code == 422
    guest.post(link, {"intent": "reject"})
    assert guest.get(f"{link}attachments/{shown.id}/").status_code == 409


def test_a_guest_changes_only_editable_fields_and_can_neither_retry_nor_confirm(ask, guest, work, probe):
    _, link = ask(
        {"amount": 5, "account": "A"}, review={"before": True, "editable": ["amount"], "below": None}
    )
    assert guest.post(link, raw({"amount": 5, "account": "B"}, "input")).status_code == 422
    for intent in ("retry", "send_back"):
        guest.post(link, {"intent": intent, "confirm_effects": "1", "comment": "Again"})
    assert not Decision.objects.exists()
    assert guest.post(link, raw({"amount": 4, "account": "A"}, "input")).status_code == 200
    assert Decision.objects.get().input == {"amount": 4, "account": "A"}


def test_no_link_is_sent_for_a_failure_a_quorum_or_an_excluded_guest(
    admin, work, newest_link, guest, pause, mailbox, send
):
    first = {"tool": "human", "review": {"guest": ADDRESS}}
    second = first | {
        "needs": ["first"],
        "review": {"guest": ADDRESS.upper(), "exclude_deciders_of": ["first"]},
    }
    run = admin.start(admin.publish({"name": "twice", "nodes": {"first": first, "second": second}}))
    work()
    guest.post(newest_link(), raw({"ok": True}))
    work()
    assert len(admin.tasks(run)) == 1
    pause(config={"sleep": "never"}, review={"guest": ADDRESS, "on_error": True})
    send()
    assert len(mailbox) == 1
    jury = {"nodes": {"ask": {"tool": "human", "review": {"guest": ADDRESS, "quorum": 2}}}}
    assert admin.put("/flows/jury", json=jury).status_code == 422
