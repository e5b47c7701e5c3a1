import re
from datetime import timedelta

from django.utils import timezone

from engine.models import Message
from engine.runtime import clock
from review.models import Decision, Task
from review.notices.models import Channel, Mention
from review.tasks.queues import ensure_queues
from tests.review.flows import pausing_flow
from tests.support.admin_forms import save_form


def test_an_emails_links_only_open_the_task(channel, mailbox, pause, send, sign_in):
    channel("a@example.com, b@example.com", "email")
    channel("c@example.com", "email", queue="other")
    task = pause(review={"prompt": "Is this\r\nBcc: x@example.com fine?"})
    send()
    [(recipients, message)] = mailbox
    assert (recipients, message["Subject"]) == (["a@example.com", "b@example.com"], "1 new task in default")
    assert "Is this Bcc: x@example.com fine?" in message.get_content()
    [link] = re.findall(r"http://\S+", message.get_content())
    assert link == f"http://testserver/inbox/{task['id']}/"
    client = sign_in("reviewer")
    assert client.get(link).status_code == 200 and client.head(link).status_code in (200, 405)
    assert Task.objects.values_list("status", "claimed_by").get() == ("open", None)
    assert not Decision.objects.exists()


def test_slack_gets_users_text_escaped(channel, receiver, pause, send):
    channel(receiver.url, "slack")
    pause(review={"prompt": "<!channel> & <http://x.test|y> @here"})
    send()
    [body] = receiver.bodies
    assert "&lt;!channel&gt; &amp; &lt;http://x.test|y&gt;" in body["text"]
    assert body["text"].count("<") == 1 and "@here" not in str(body)


def test_a_flood_of_tasks_makes_one_digest_without_those_already_decided(
    channel, receiver, pause, admin, work, send
):
    channel(receiver.url)
    pause()
    send()
    for _ in range(3):
        admin.post("/flows/flow0/runs/bulk", {"inputs": [{}] * 100})
        work()
        send()
    admin.decide(Task.objects.latest("id").pk)
    assert len(receiver.requests) == 1
    Channel.objects.update(quiet_until=timezone.now())
    send()
    assert [(each["data"]["new"], len(each["data"]["tasks"])) for each in receiver.bodies] == [
        (1, 1),
        (299, 10),
    ]
    assert not Mention.objects.exists()


def test_an_overdue_task_is_told_of_once(channel, receiver, pause, admin, send, monkeypatch):
    channel(receiver.url, on_new=False)
    late, timely = pause(review={"deadline": 3600}), pause(review={"deadline": 3600})
    admin.decide(timely)
    send()
    assert receiver.requests == []
    for hours in (2, 3):
        later = timezone.now() + timedelta(hours=hours)
        with monkeypatch.context() as patch:
            patch.setattr(clock, "now", later.timestamp)
            send()
    [body] = receiver.bodies
    assert [(task["id"], task["overdue"]) for task in body["data"]["tasks"]] == [(late["id"], True)]


def test_a_channel_that_is_down_gets_no_pile_of_digests(channel, receiver, admin, work, send):
    channel(receiver.url)
    receiver.status, flow = 500, admin.publish(pausing_flow("busy"))
    for _ in range(5):
        admin.start(flow)
        work()
        Channel.objects.update(quiet_until=timezone.now())
        send()
    assert (Message.objects.count(), Mention.objects.count()) == (3, 2)


def test_channels_are_set_up_on_the_queues_page(transactional_db, sign_in, receiver, send, settings):
    ensure_queues(["default"])
    client, page = sign_in("admin"), "/admin/review/queue/default/change/"

    def save(**changes):
        fields = {"kind": "webhook", "address": receiver.url, "enabled": "on", "digest_seconds": 60} | changes
        form = {"undo_seconds": 0, "channels-TOTAL_FORMS": 1, "channels-INITIAL_FORMS": 0}
        return save_form(client, page, form | {f"channels-0-{name}": value for name, value in fields.items()})

    assert "not an http or https address" in save(address="ftp://x.test").text
    assert "valid email address" in save(kind="email").text
    assert "TOOLSNODE_CREDENTIAL_SMTP" in save(kind="email", address="a@example.com").text
    assert "TOOLSNODE_CREDENTIAL_GONE" in save(secret_credential="gone").text
    assert save(send_test="on").status_code == 302
    send()
    assert receiver.bodies[0]["type"] == "test"
    assert Channel.objects.get().secret in client.get(page).text
    settings.TOOLSNODE_BASE_URL = ""
    assert "TOOLSNODE_BASE_URL" in save().text
