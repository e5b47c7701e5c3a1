from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from engine.models import AuditEntry, Lane, Message
from engine.outbox import messages, sending
from review.notices import Notice, notify
from tests.support.waiting import until

NOTICE = Notice(event="certificate.withdrawn", title="Withdrawn", data={"node": "judge"})


def time_passes():
    Lane.objects.update(free_at=0)
    Message.objects.exclude(due_at=None).update(due_at=timezone.now())


def test_nothing_is_sent_before_its_commit_or_after_a_rollback(channel, receiver, send):
    secret = channel(receiver.url).secret
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        notify("default", NOTICE)
        raise ZeroDivisionError
    send()
    assert receiver.requests == []
    notify("default", NOTICE)
    send()
    send()
    [request] = receiver.requests
    told = Webhook(secret).verify(*request)
    assert (told["type"], told["data"]["node"]) == ("certificate.withdrawn", "judge")


@pytest.mark.parametrize("status", [302, 404, 500])
def test_a_failure_is_shown_and_retried_later_under_one_id(channel, receiver, send, sign_in, status):
    channel(receiver.url)
    receiver.status = status
    notify("default", NOTICE)
    delays = []
    for _ in range(3):
        time_passes()
        before = timezone.now()
        send()
        delays.append(Message.objects.get().due_at - before)
    assert all(delay >= timedelta(seconds=least) for delay, least in zip(delays, (5, 10, 20), strict=True))
    assert f"answered {status}" in sign_in("admin").get("/admin/engine/message/?status__exact=retrying").text
    receiver.status = 200
    time_passes()
    send()
    assert Message.objects.values_list("status", "attempts", "error").get() == ("sent", 4, "")
    assert len({headers["webhook-id"] for _, headers in receiver.requests}) == 1


def test_a_message_is_given_up_after_a_day_and_can_be_sent_again(channel, receiver, send, sign_in):
    channel(receiver.url)
    receiver.status = 500
    notify("default", NOTICE)
    Message.objects.update(queued_at=timezone.now() - timedelta(days=8))
    send()
    messages.remove_old()
    message = Message.objects.get(status="failed")
    receiver.status, client = 200, sign_in("admin")
    assert client.get(f"/admin/engine/message/{message.pk}/change/").status_code == 200
    client.post("/admin/engine/message/", {"action": "send_again", "_selected_action": message.pk})
    send()
    assert Message.objects.filter(status="sent").update(queued_at=message.queued_at) == 1
    messages.remove_old()
    assert not Message.objects.exists()


def test_a_receiver_that_answers_410_is_switched_off_until_an_admin_says(channel, receiver, send, sign_in):
    gone = channel(receiver.url)
    receiver.status = 410
    notify("default", NOTICE), notify("default", NOTICE)
    send()
    gone.refresh_from_db()
    assert (gone.enabled, len(receiver.requests)) == (False, 1)
    first, second = Message.objects.order_by("id")
    assert (first.status, second.status) == ("failed", "failed") and "answered 410" in first.error
    assert AuditEntry.objects.get(event="destination.disabled").subject == str(gone)
    assert "<em>receiver</em>" in sign_in("admin").get("/admin/engine/auditentry/").text
    gone.enabled, receiver.status = True, 204
    gone.save()
    messages.send_again(Message.objects.all())
    send()
    assert Message.objects.filter(status="sent").count() == 2


def test_a_410_from_an_address_that_was_since_replaced_switches_nothing_off(channel, receive, send):
    old, new = receive(), receive()
    moved, old.status = channel(old.url), 410
    old.open.clear()
    notify("default", NOTICE)
    [thread] = sending.dispatch()
    until(lambda: old.requests)
    moved.address = new.url
    moved.save()
    old.open.set()
    thread.join()
    time_passes()
    send()
    assert len(new.requests) == 1


def test_a_hanging_endpoint_holds_up_no_other_and_gets_one_message_at_a_time(channel, receive):
    hanging, sound = receive(), receive()
    hanging.open.clear()
    channel(hanging.url), channel(sound.url)
    for _ in range(3):
        notify("default", NOTICE)
    threads = sending.dispatch()
    until(lambda: len(sound.requests) == 3 and hanging.requests)
    threads += sending.dispatch()
    assert len(hanging.requests) == 1
    hanging.open.set()
    for thread in threads:
        thread.join()
    assert len(hanging.requests) == 3


def test_destinations_on_one_hanging_host_share_its_cap_and_waiting_is_no_attempt(
    channel, receive, send, settings
):
    settings.TOOLSNODE_HOST_CALLS = 2
    hanging = receive()
    hanging.open.clear()
    for number in range(5):
        channel(f"{hanging.url}/{number}")
    notify("default", NOTICE)
    threads = sending.dispatch()
    until(lambda: sum(each.is_alive() for each in threads) == len(hanging.requests) == 2)
    assert Message.objects.filter(attempts=0).count() == 3
    hanging.open.set()
    for thread in threads:
        thread.join()
    until(lambda: time_passes() or send() or len(hanging.requests) == 5)
    assert set(Message.objects.values_list("status", "attempts")) == {("sent", 1)}


def test_the_address_guard_applies(channel, receiver, send, settings):
    settings.TOOLSNODE_HTTP_ALLOW = []
    channel(receiver.url)
    notify("default", NOTICE)
    send()
    assert receiver.requests == [] and "TOOLSNODE_HTTP_ALLOW" in Message.objects.get().error


def test_credentials_are_used_and_never_stored_or_logged(channel, receiver, send, monkeypatch, caplog):
    secret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cw=="
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_CHAT", f"{receiver.url}/T0PSECRET")
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_KEY", secret)
    channel("credential:chat", secret_credential="key")
    receiver.status = 500
    notify("default", NOTICE)
    with caplog.at_level("DEBUG"):
        send()
    assert Webhook(secret).verify(*receiver.requests[0])
    written = caplog.text + str(Message.objects.values().get())
    assert "answered 500" in written and "T0PSECRET" not in written and secret not in written


def test_what_a_receiver_answers_is_kept_where_erasure_reaches_it(channel, receiver, send, caplog):
    channel(receiver.url)
    receiver.status = 500
    notify("default", NOTICE)
    with caplog.at_level("INFO", "toolsnode.outbox"):
        send()
    message = Message.objects.get()
    assert str(message.key) in caplog.text and "http_status" in caplog.text
    assert "answered 500" in message.error and message.error not in caplog.text
