import json
from datetime import timedelta

import pytest
from django.db import connection
from django.forms import modelform_factory
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from engine.models import Message, Schedule
from engine.runs.test_runs import start_test
from engine.triggers.schedules import fire_due
from review.admin.channels import ChannelForm
from review.notices import digests
from review.notices.models import Alert, Channel

FAILING = "{name: %s, nodes: {pay: {tool: probe, config: {fail: true, retryable: false, key: secret}}}}"
EVERY_ALERT = {f"on_{kind}": True for kind in Alert.Kind.values} | {"on_new": False}


def test_failures_share_a_digest_that_quotes_no_data(channel, receiver, admin, work, send):
    channel(receiver.url, queue="elsewhere", **EVERY_ALERT)
    channel(receiver.url)
    channel(receiver.url, **EVERY_ALERT, alert_flows="other, another")
    admin.publish(FAILING % "refund")
    admin.post("/flows/refund/runs/bulk", {"inputs": [{"card": "secret"}] * 300})
    work()
    send()
    [body] = receiver.bodies
    [alert] = body["data"]["alerts"]
    assert (body["type"], body["data"]["title"]) == ("alerts", "Alert: 300 failed runs")
    assert [alert[key] for key in ("count", "flow", "node", "error_kind")] == [
        300,
        "refund",
        "pay",
        "tool_error",
    ]
    assert "secret" not in json.dumps(body) and not Alert.objects.exists()
    run = admin.start("refund")
    work()
    send()
    assert len(receiver.bodies) == 1
    Channel.objects.update(alerts_quiet_until=timezone.now())
    send()
    assert receiver.bodies[1]["data"]["alerts"][0]["url"] == f"http://testserver/runs/{run['id']}/"


def test_a_success_a_rejection_or_a_test_run_makes_no_query(channel, receiver, admin, users, pause, work):
    channel(receiver.url, **EVERY_ALERT)
    task = pause()
    admin.decide(task, "reject")
    start_test(FAILING % "draft", {}, user=users["admin"])
    admin.start(admin.publish("{name: fine, nodes: {say: {tool: echo}}}"))
    with CaptureQueriesContext(connection) as queries:
        work()
    assert admin.run(task["run"])["status"] == "failed"
    assert "review_channel" not in str(queries.captured_queries) and not Alert.objects.exists()


def test_tasks_are_alerts_while_they_are_open(channel, mailbox, admin, work, send):
    channel("ops@example.com", "email", **EVERY_ALERT)
    admin.publish("{name: refund, nodes: {pay: {tool: probe_once, config: {doubt: 1}}}}")
    admin.publish(
        "{name: ask, nodes: {pay: {tool: probe, review: {before: true, assignee: '{{ input.to }}'}}}}"
    )
    runs = [admin.start("refund"), admin.start("refund"), admin.start("ask", {"to": "secret"})]
    work()
    admin.decide(admin.tasks(runs[0])[0], "reject")
    send()
    [(_, message)] = mailbox
    assert message["Subject"] == "Alert: 1 unknown outcome, 1 task that nobody may decide"
    text = message.get_content()
    assert "refund / pay: 1 unknown outcome (unknown_outcome)" in text and "secret" not in text
    assert all(f"/inbox/{admin.tasks(run)[0]['id']}/" in text for run in runs[1:])


def test_refused_and_missed_schedule_times(channel, receiver, admin, users, send):
    channel(receiver.url, **EVERY_ALERT)
    admin.publish("{name: report, nodes: {say: {tool: echo}}}")
    now, flow = timezone.now(), Schedule.flow.get_queryset().get(name="report")
    for name, user, days in [("timely", "admin", 0), ("late", "admin", 800), ("barred", "viewer", 0)]:
        next_at = now - timedelta(days=days)
        Schedule.objects.create(name=name, flow=flow, user=users[user], cron="0 0 1 6 *", next_at=next_at)
    fire_due()
    send()
    told = {(each["schedule"], each["error_kind"]) for each in receiver.bodies[0]["data"]["alerts"]}
    assert told == {("late", "missed"), ("barred", "refused")}


def test_ten_thousand_alerts_outlive_a_digest_that_breaks(channel, receiver, admin, send, monkeypatch):
    to, run = channel(receiver.url, "slack"), admin.start(admin.publish(FAILING % "refund"))
    Alert.objects.bulk_create(
        Alert(channel=to, run_id=run["id"], kind="failed_run", flow=f"flow{n % 25}", step=f"each[{n}]")
        for n in range(10_000)
    )
    with monkeypatch.context() as patch:
        patch.setattr(digests, "post", lambda *arguments: 1 / 0)
        send()
    assert Alert.objects.count() == 10_000 and not Message.objects.exists()
    send()
    [body] = receiver.bodies
    assert all(part in body["text"] for part in ("10000 failed", "flow0 / each: 400 failed", "And 2000 more"))


@pytest.mark.parametrize(
    ("flows", "errors"), [("refund", None), ("refund, refnd", ["There is no flow named refnd."])]
)
def test_a_channel_names_only_flows_that_exist(admin, flows, errors):
    admin.publish(FAILING % "refund")
    form = modelform_factory(Channel, ChannelForm, fields=["alert_flows"])({"alert_flows": flows})
    assert form.errors.get("alert_flows") == errors
