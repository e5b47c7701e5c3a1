"""`POST /events`, and the webhooks that post events."""

import json

import pytest
from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from engine.models import AuditEntry, Event, Flow, InboundWebhook, Run
from tests.engine.events.flows import data, waits

EVENT = {"name": "payment", "key": "A1", "data": {"card": "4111"}}


@pytest.fixture
def send(client):
    def to(webhook, body, id="m1"):
        at, text = timezone.now(), json.dumps(body)
        headers = {"webhook-id": id, "webhook-timestamp": str(int(at.timestamp()))}
        headers["webhook-signature"] = Webhook(webhook.secret).sign(id, at, text)
        return client.post(f"/api/v1/hooks/{webhook.name}", text, "application/json", headers=headers)

    return to


def test_only_operators_post_and_the_log_has_who_did_but_not_the_data(api_as):
    for user, status in ((None, 401), ("viewer", 403), ("reviewer", 403), ("operator", 202)):
        assert api_as(user).post("/events", json=EVENT).status_code == status
    entry = AuditEntry.objects.get(event="event.posted")
    assert (entry.actor, entry.subject, entry.details) == ("operator", "payment", {"key": "A1"})
    assert Event.objects.count() == 1


def test_a_repeated_id_answers_200_and_counts_once(site):
    run = site.run({"a": waits("A1"), "b": waits("A1")})
    first, again = (site.api.post("/events", json=EVENT | {"id": id}) for id in (7, "7"))
    assert (first.status_code, again.status_code, again.json()) == (202, 200, first.json())
    run = site.settle(run)
    assert (data(run, "a"), data(run, "b")) == (EVENT["data"], None)
    assert AuditEntry.objects.filter(event="event.posted").count() == 1
    assert site.api.post("/events", json=EVENT | {"name": "refund", "id": 7}).status_code == 202


def test_a_bad_event_is_refused_with_its_cause_and_does_not_use_up_its_id(api_as, settings):
    api, settings.TOOLSNODE_MAX_EVENT_BYTES = api_as("operator"), 200
    deep = json.loads("[" * 64 + "]" * 64)  # It would be too deep once it is inside a step's output.
    bad = [("name", ""), ("name", "a b"), ("name", "a\n"), ("name", "n" * 101), ("name", 1), ("id", {})]
    bad += [("key", each) for each in (None, "", True, {}, "k" * 256, "\ud800", float("nan"))]
    for field, value in [*bad, ("data", float("inf")), ("data", deep), ("extra", 1)]:
        response = api.post("/events", json=EVENT | {"id": "x", field: value})
        assert response.status_code == 422, (field, value)
        assert response.json()["detail"][0]["path"].startswith(field)
    large = api.post("/events", json=EVENT | {"id": "x", "data": "é" * 100})
    assert large.status_code == 413 and "TOOLSNODE_MAX_EVENT_BYTES" in large.text
    assert api.post("/events", json=EVENT | {"id": "x", "key": "\0", "data": "é" * 99}).status_code == 202


def test_an_admin_sets_up_a_webhook_that_posts_an_event(site, users, sign_in, send):
    run = site.run({"paid": waits()}, {"order": 12})
    form = {"name": "bank", "user": users["operator"].pk, "enabled": "on", "event": "payment"}
    form |= {"event_key": "{{ input.order }}", "event_data": "{{ input.payment }}"}

    def add(**changes):
        return sign_in("admin").post("/admin/engine/inboundwebhook/add/", form | changes)

    assert "but not both" in add(flow=Flow.objects.get().pk).text
    assert "but not both" in add(event="", event_key="", event_data="").text
    assert "only to a webhook that posts" in add(event="", flow=Flow.objects.get().pk).text
    assert "Give an expression for the key" in add(event_key="order").text
    assert "Unknown name" in add(event_data="{{ body }}").text
    assert "letters, digits" in add(event="a payment").text
    assert add().status_code == 302

    bank, body = InboundWebhook.objects.get(), {"order": "12", "payment": {"amount": 5}}
    refused = send(bank, {"payment": {}})
    assert (refused.status_code, refused.json()["detail"][0]["path"]) == (422, "key")
    assert [send(bank, body).status_code for _ in range(2)] == [202, 200]
    assert data(site.settle(run)) == {"amount": 5} and Run.objects.count() == 1
    assert AuditEntry.objects.get(event="event.posted").details["webhook"] == "bank"
    users["operator"].is_active = False
    users["operator"].save()
    assert send(bank, body, id="m2").status_code == 403


@pytest.mark.parametrize("event_first", [False, True])
def test_the_message_that_starts_a_run_does_not_satisfy_its_wait(site, users, send, event_first):
    flow, user = Flow.objects.get(name=site.publish({"paid": waits()})), users["operator"]
    starts = InboundWebhook.objects.create(name="starts", flow=flow, user=user)
    posts = InboundWebhook.objects.create(
        name="posts", event="payment", event_key="{{ input.order }}", user=user
    )
    other = site.api.start(flow.name, {"order": "A1"})
    message = {"order": "A1", "state": "created"}
    answers = {each: send(each, message) for each in ([posts, starts] if event_first else [starts, posts])}
    run = site.settle(answers[starts].json())
    assert (data(run), data(site.settle(other))) == (None, message)
    send(posts, {"order": "A1", "state": "paid"}, id="m2")
    assert data(site.settle(run))["state"] == "paid"


def test_another_message_with_the_id_of_the_one_that_started_the_run_does_satisfy_it(site, users, send):
    flow, user = Flow.objects.get(name=site.publish({"paid": waits()})), users["operator"]
    shop = InboundWebhook.objects.create(name="shop", flow=flow, user=user)
    bank = InboundWebhook.objects.create(
        name="bank", event="payment", event_key="{{ input.order }}", user=user
    )
    run = send(shop, {"order": "A1"}, id="order-A1").json()
    send(bank, {"order": "A1", "amount": 5}, id="order-A1")
    assert data(site.settle(run))["amount"] == 5
