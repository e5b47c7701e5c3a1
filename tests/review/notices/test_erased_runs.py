from uuid import UUID

import pytest
from django.utils import translation

from engine import outbox
from engine.actors import SYSTEM
from engine.models import Message
from review.erasure import erase
from review.notices.digests import gather

FAILS = "{name: fails, nodes: {pay: {tool: probe, config: {fail: true, retryable: false}}}}"
ASKS = """
name: asks
nodes: {ask: {tool: echo, review: {before: true, prompt: "Is this {{ input.who }}?"}}}
"""


def erased(run):
    with translation.override("zh-hans"):
        return erase(UUID(run["id"]), user=SYSTEM, vacuum=False).as_json()


@pytest.mark.parametrize("position", [0, 1], ids=["the run that it names", "a run that it only counts"])
def test_an_unsent_digest_of_alerts_keeps_the_other_runs(channel, receiver, admin, work, send, position):
    channel(receiver.url, on_failed_run=True)
    admin.publish(FAILS)
    runs = []
    for _run in range(3):
        runs.append(admin.start("fails"))
        work()
    receiver.status = 503
    send()
    key = Message.objects.get().key
    assert erased(runs.pop(position))["unsent_messages"] == 0
    assert (Message.objects.get().key, Message.objects.get().error) == (key, "")
    receiver.status = 204
    outbox.send_again(Message.objects.all())
    send()
    [_refused, body] = receiver.bodies
    assert (body["data"]["title"], body["data"]["alerts"][0]["run"]) == (
        "Alert: 2 failed runs",
        runs[0]["id"],
    )
    assert Message.objects.get().sources is None


def test_an_unsent_digest_of_tasks_goes_only_with_its_last_run(channel, admin, work):
    channel("ops@example.com", "email")
    admin.publish(ASKS)
    first, second = (admin.start("asks", {"who": who}) for who in ("first", "second"))
    work()
    gather()
    Message.objects.update(body=Message.objects.get().body | {"accepted": ["early@example.com"]})
    admin.post(f"/runs/{first['id']}/cancel")
    work()
    erased(first)
    body = Message.objects.get().body
    assert (body["subject"], body["accepted"]) == ("1 new task in default", ["early@example.com"])
    assert "Is this second?" in body["body"] and "first" not in body["body"]
    admin.post(f"/runs/{second['id']}/cancel")
    work()
    assert erased(second)["unsent_messages"] == 1
    assert not Message.objects.exists()
