"""Two real workers and a server: whatever is due happens once."""

from tests.review.flows import pausing_flow
from tests.support.waiting import until

SET_UP = """
from django.utils.timezone import now
from review.notices.models import Channel
flow, user = Flow.objects.get(), User.objects.get(username="operator")
Channel.objects.create(queue_id="default", kind="webhook", address="{notices}", digest_seconds=1)
Callback.objects.create(flow=flow, address="{ends}")
Schedule.objects.bulk_create(
    Schedule(name=f"s{{n}}", flow=flow, user=user, cron="0 0 29 2 *", input={{"n": n}}, next_at=now())
    for n in range(8)
)
"""


def test_schedules_notices_and_callbacks_happen_once(deploy, mode, receive):
    site = deploy(mode, workers=2, env={"TOOLSNODE_HTTP_ALLOW": "127.0.0.1"})
    api, notices, ends, decided = site.api("admin"), receive(), receive(), []
    # Deciding before the notice is even acknowledged shows that its task was committed first.
    notices.react = lambda body: decided.extend(api.decide(task)["id"] for task in body["data"]["tasks"])
    api.publish(pausing_flow("once"))
    site.cli("shell", "-c", SET_UP.format(notices=notices.url, ends=ends.url))
    until(lambda: len(ends.requests) >= 8 and len(decided) >= 8, timeout=90)
    runs = api.get("/runs").json()["items"]
    assert sorted(run["input"]["n"] for run in runs) == list(range(8))
    assert sorted(body["data"]["id"] for body in ends.bodies) == sorted(run["id"] for run in runs)
    assert sum(body["data"]["new"] for body in notices.bodies) == len(set(decided)) == 8


def test_a_message_whose_sender_dies_is_sent_by_another(deploy, receive):
    site = deploy("cluster", env={"TOOLSNODE_HTTP_ALLOW": "127.0.0.1", "TOOLSNODE_LEASE_SECONDS": 5})
    api, ends = site.api("admin"), receive()
    ends.open.clear()
    flow = api.publish({"name": "plain", "nodes": {"a": {"tool": "probe"}}})
    site.cli("shell", "-c", f"Callback.objects.create(flow=Flow.objects.get(), address='{ends.url}')")
    api.start(flow)
    until(lambda: ends.requests, timeout=60)
    site.runner.kill()
    site.start_worker()
    until(lambda: len(ends.requests) == 2, timeout=60)
    assert len({headers["webhook-id"] for _, headers in ends.requests}) == 1
