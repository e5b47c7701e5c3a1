from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from engine.actors import SYSTEM
from engine.models import AuditEntry, Callback, Flow, InboundWebhook, Message, Run, Schedule
from engine.models.outbox import new_secret
from engine.runner import start_embedded
from engine.triggers.schedules import fire_due, next_time
from tests.review.flows import pausing_flow
from tests.support.waiting import until


@pytest.fixture
def flow(admin):
    return Flow.objects.get(name=admin.publish({"name": "plain", "nodes": {"a": {"tool": "probe"}}}))


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("30 2 * * *", "2027-03-27 12:00", ["2027-03-28 01:00", "2027-03-29 00:30"]),
        ("30 2 * * *", "2027-10-30 12:00", ["2027-10-31 00:30", "2027-11-01 01:30"]),
        ("30 2 * * *", "2027-10-31 01:10", ["2027-11-01 01:30"]),
        ("30 * * * *", "2027-10-31 00:00", ["2027-10-31 00:30", "2027-10-31 01:30", "2027-10-31 02:30"]),
    ],
)
def test_clock_changes_neither_skip_nor_repeat_a_time(cron, after, expected):
    time = datetime.fromisoformat(after).replace(tzinfo=UTC)
    for each in expected:
        time = next_time(cron, "Europe/Berlin", time)
        assert f"{time:%Y-%m-%d %H:%M}" == each


@pytest.mark.parametrize(
    ("weekdays", "expected"),
    [
        ("SAT-SUN", "Sat Sun"),
        ("6-0", "Sat Sun"),
        ("wed,fri-mon", "Mon Wed Fri Sat Sun"),
        ("FRI-TUE/2", "Tue Fri Sun"),
        ("7-1", "Mon Sun"),
        ("SUN-SUN", "Sun"),
        ("MON-WED", "Mon Tue Wed"),
    ],
)
def test_a_range_of_weekdays_may_run_over_the_weekend(weekdays, expected):
    time, days = datetime(2027, 1, 4, tzinfo=UTC), []
    while (time := next_time(f"0 9 * * {weekdays}", "UTC", time)).day < 11:
        days.append(f"{time:%a}")
    assert days == expected.split()


def test_a_schedule_takes_the_empty_input_that_its_form_offers(flow, users, sign_in):
    form = {"name": "weekends", "flow": flow.pk, "user": users["operator"].pk, "enabled": "on"}
    form |= {"cron": "0 9 * * SAT-SUN", "time_zone": "UTC", "input": "{}"}
    assert sign_in("admin").post("/admin/engine/schedule/add/", form).status_code == 302
    assert Schedule.objects.values_list("cron", "input").get() == ("0 9 * * SAT-SUN", {})


def test_a_schedule_makes_up_for_downtime_with_one_run_of_its_user(flow, users, sign_in):
    client, operator = sign_in("admin"), users["operator"]

    def add(**changes):
        form = {"name": "yearly", "flow": flow.pk, "user": operator.pk, "enabled": "on", "input": '{"n": 1}'}
        return client.post(
            "/admin/engine/schedule/add/", form | {"cron": "0 0 1 1 *", "time_zone": "UTC"} | changes
        )

    assert "may not start runs" in add(user=users["viewer"].pk).text
    assert "five fields" in add(cron="* * *").text
    assert "not a cron expression" in add(cron="0 0 31 2 *").text
    assert "valid choice" in add(time_zone="Mars/Base").text
    assert "not a JSON number" in add(input='{"n": NaN}').text
    assert add().status_code == 302 and AuditEntry.objects.filter(event="trigger.added").exists()
    fire_due()
    assert not Run.objects.exists()
    Schedule.objects.update(next_at=timezone.now() - timedelta(days=2000))
    fire_due(), fire_due()
    assert Run.objects.values_list("started_by", "input").get() == (operator.pk, {"n": 1})

    operator.is_active = False
    operator.save()
    Schedule.objects.update(next_at=timezone.now())
    fire_due()
    assert Run.objects.count() == 1 and "may not start" in client.get("/admin/engine/schedule/").text


def test_an_inbound_webhook_is_signed_recent_small_and_taken_once(flow, users, client, settings):
    hook = InboundWebhook.objects.create(name="orders", flow=flow, user=users["operator"])
    settings.TOOLSNODE_MAX_WEBHOOK_BYTES = 100

    def post(body='{"n": 1}', id="m1", secret=hook.secret, age=0, name="orders", sent=None):
        at = timezone.now() - timedelta(seconds=age)
        headers = {"webhook-id": id, "webhook-timestamp": str(int(at.timestamp()))}
        headers["webhook-signature"] = Webhook(secret).sign(id, at, body)
        return client.post(f"/api/v1/hooks/{name}", sent or body, "application/json", headers=headers)

    refused = [post(secret=new_secret()), post(age=400), post(age=-400), post(name="x%00"), post(sent="{}")]
    refused.append(client.post("/api/v1/hooks/orders", "{}", "application/json"))
    assert {each.status_code for each in refused} == {401}
    assert [post(body).status_code for body in ("1", "{", '{"n": NaN}', "{}".ljust(101))] == [422] * 3 + [413]
    assert not Run.objects.exists()
    first, again = post('{"input": 1}'.ljust(100)), post('{"input": 1}')
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert Run.objects.values_list("started_by", "input").get() == (users["operator"].pk, {"input": 1})
    assert post("{}", id="m2").status_code == 201
    listed = post('[{"n": 1}, 2]', id="list").json()
    assert Run.objects.get(id=listed["id"]).input == {"items": [{"n": 1}, 2]}
    InboundWebhook.objects.update(user=users["viewer"])
    assert post(id="m3").status_code == 403
    InboundWebhook.objects.update(enabled=False)
    assert post(id="m3").status_code == 401


def test_a_callback_tells_of_every_end(admin, work, receiver, send):
    name = admin.publish(pausing_flow("told"))
    callback = Callback.objects.create(flow=Flow.objects.get(), address=receiver.url)
    good, bad, cancelled, corrupt = (admin.start(name)["id"] for _ in range(4))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE engine_run SET input = '{' WHERE id = %s", [corrupt.replace("-", "")])
    work()
    admin.decide(*admin.tasks(good))
    admin.decide(*admin.tasks(bad), "reject")
    admin.post(f"/runs/{cancelled}/cancel")
    work()
    admin.ask_rerun(good, "last", output={"by": "hand"}, confirm_effects=True)
    work()
    send()
    told = [Webhook(callback.secret).verify(*request) for request in receiver.requests]
    ends = [
        (good, "succeeded"),
        (good, "succeeded"),
        (bad, "failed"),
        (cancelled, "cancelled"),
        (corrupt, "failed"),
    ]
    assert sorted((each["data"]["id"], each["type"][4:]) for each in told) == sorted(ends)
    assert told[-1]["data"]["output"] == {"last": {"by": "hand"}} and "traceback" not in str(told)


def test_a_flow_without_a_callback_pays_no_query_for_them(flow, admin):
    from engine.transitions import cancel_run

    other = Flow.objects.get(name=admin.publish(pausing_flow("other")))
    Callback.objects.create(flow=other, address="http://127.0.0.1/unused")
    run = admin.start(flow.name)["id"]
    with CaptureQueriesContext(connection) as queries:
        cancel_run(run, user=SYSTEM)
    [asked] = [
        each["sql"] for each in queries if "callback" in each["sql"] or "engine_message" in each["sql"]
    ]
    assert asked.startswith("SELECT") and " flow_id, lease, revision," in asked  # The read of the run itself.


def test_a_new_callback_hears_of_a_run_that_a_worker_already_holds(admin, probe, sign_in, receiver):
    name = admin.publish({"name": "slow", "nodes": {"a": {"tool": "probe", "config": {"gate": "go"}}}})
    runner = start_embedded()
    try:
        run = admin.start(name)
        until(probe.count)
        form = {"flow": Flow.objects.get().pk, "address": receiver.url, "enabled": "on"}
        assert sign_in("admin").post("/admin/engine/callback/add/", form).status_code == 302
        probe.open("go")
        admin.wait(run, "succeeded")
    finally:
        runner.stop()
    assert Message.objects.get().body["data"]["id"] == run["id"]


def test_a_time_is_left_to_a_worker_that_can_read_the_flow(flow, users):
    def store(definition):
        flow.current.definition = definition
        flow.current.save()

    readable = flow.current.definition
    store(readable | {"input_schema": {"type": "from a newer release"}})
    Schedule.objects.create(
        name="s", flow=flow, user=users["operator"], cron="0 0 1 1 *", next_at=timezone.now()
    )
    fire_due()
    assert Schedule.objects.get().last_error and not Run.objects.exists()
    store(readable)
    fire_due()
    assert (Schedule.objects.get().last_error, Run.objects.count()) == ("", 1)
