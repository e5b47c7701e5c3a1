import re
from concurrent.futures import ThreadPoolExecutor

from django.apps import apps
from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client
from django.utils import timezone

from engine.models import AuditEntry, Message
from engine.outbox import send_again
from engine.runtime import clock
from engine.runtime.log_formats import JsonFormatter, TextFormatter
from review.guests.models import GuestLink
from review.models import Decision, Task
from tests.review.guests.conftest import ADDRESS, link_in

ACCEPT = {"intent": "answer"}


def refused(guest, link, status, words):
    before = Decision.objects.count()
    for response in (guest.get(link), guest.post(link, ACCEPT), guest.post(link, {"intent": "reject"})):
        assert (response.status_code, words in response.text) == (status, True)
    assert Decision.objects.count() == before


def resend(client, task):
    page = client.get(f"/inbox/{task['id']}/").text
    form = {"replacing": re.search(r'name="replacing" value="(\d*)"', page)[1]}
    return lambda: client.post(f"/inbox/{task['id']}/invite/", form, follow=True)


def test_a_mail_scanner_that_opens_the_link_first_leaves_it_working(ask, guest, admin, work, mailbox):
    task, link = ask(review={"prompt": "Is this\nyours?"})
    assert (mailbox[0][0], mailbox[0][1]["Subject"]) == ([ADDRESS], "Your answer is needed: Is this yours?")
    scanner = Client()
    for response in (scanner.head(link), scanner.get(link), scanner.get(link, ACCEPT), scanner.post(link)):
        assert (response.status_code, response["Referrer-Policy"]) == (200, "strict-origin")
        assert "no-store" in response["Cache-Control"]
    assert (Session.objects.count(), Decision.objects.count(), Task.objects.get().claimed_by) == (0, 0, None)
    assert "Thank you" in guest.post(link, ACCEPT).text
    work()
    assert admin.run(task["run"])["status"] == "succeeded"


def test_a_second_submit_is_already_answered_which_is_not_expired(ask, guest, sign_in):
    task, link = ask()
    assert "Thank you" in guest.post(link, {"intent": "reject", "comment": "Not ours"}).text
    GuestLink.objects.update(expires_at=timezone.now())
    refused(guest, link, 409, "Already answered")
    assert (Decision.objects.get().action, Decision.objects.get().comment) == ("reject", "Not ours")
    for page in ("/inbox/history/", f"/inbox/{task['id']}/"):
        assert ADDRESS in sign_in("operator").get(page).text
    for event in ("task.guest_invited", "task.decided"):
        assert ADDRESS in str(AuditEntry.objects.values().get(event=event))


def test_of_answers_sent_at_once_one_is_taken(ask):
    _, link = ask()

    def post(intent):
        try:
            return Client().post(link, {"intent": intent}).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(post, ["answer", "reject"] * 2)) == [200, 409, 409, 409]
    assert Decision.objects.count() == 1


def test_an_operator_replaces_an_expired_link_once(ask, guest, sign_in, newest_link):
    task, old = ask()
    GuestLink.objects.update(expires_at=timezone.now())
    refused(guest, old, 410, "has expired")
    assert sign_in("reviewer").post(f"/inbox/{task['id']}/invite/").status_code == 403
    assert "has expired" in sign_in("operator").get(f"/inbox/{task['id']}/").text
    click = resend(sign_in("operator"), task)
    assert "a new one is in the outbox" in click().text
    assert "since you opened this page" in click().text
    refused(guest, old, 410, "no longer works")
    assert guest.post(newest_link(), ACCEPT).status_code == 200
    assert "does not wait for a guest" in click().text


def test_the_link_of_a_rerun_or_closed_task_decides_nothing(ask, guest, admin, work, newest_link):
    task, old = ask()
    assert admin.ask_rerun(task["run"], "judge").status_code < 300
    work()
    new = newest_link()
    refused(guest, old, 410, "no longer works")
    assert guest.get(new).status_code == 200
    admin.post(f"/runs/{task['run']}/cancel")
    refused(guest, new, 410, "no longer works")


def test_the_link_of_a_task_that_an_undo_reopened_decides_nothing(
    hold, ask, guest, admin, sign_in, newest_link
):
    task, old = ask()
    admin.decide(task)
    refused(guest, old, 409, "Already answered")
    admin.post(f"/tasks/{task['id']}/undo")
    refused(guest, old, 410, "no longer works")
    assert "no link that works" in sign_in("operator").get(f"/inbox/{task['id']}/").text
    resend(sign_in("operator"), task)()
    assert guest.post(newest_link(), ACCEPT).status_code == 200


def test_the_link_ends_when_a_deadline_moves_the_task(ask, guest, work, monkeypatch):
    _, link = ask(review={"deadline": 600, "on_deadline": {"escalate": "late"}})
    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() + 700)
    work()
    assert Task.objects.get().queue_id == "late"
    refused(guest, link, 410, "no longer works")


def test_the_token_is_in_no_table_and_no_log(ask, guest, caplog):
    _, link = ask()
    signature = link[-33:-1]
    tables = [model for model in apps.get_models() if model._meta.managed]
    assert not [model for model in tables if signature in str(list(model._base_manager.values()))]
    for other in (
        link.replace(signature, "0" * 32),
        f"/answer/{GuestLink.objects.get().key.hex}/",
        link[:-2] + "/",
    ):
        refused(guest, other, 404, "not valid")
    assert (guest.put(link).status_code, guest.get(f"{link}more/").status_code) == (405, 404)
    logged = "".join(
        each.format(record) for record in caplog.records for each in (TextFormatter(), JsonFormatter())
    )
    assert "/answer/[redacted]/more/" in logged
    assert signature[:-1] not in logged


def test_the_task_tells_operators_why_the_link_was_not_sent(
    pause, mailbox, send, sign_in, settings, monkeypatch
):
    task = pause(review={"guest": ADDRESS})

    def after_sending():
        send_again(Message.objects.all())
        send()
        page = sign_in("operator").get(f"/inbox/{task['id']}/").text
        return re.search(r'(?s)name="replacing".*?</p>', page)[0]

    def quote_the_link(received):
        raise ValueError(f"Blocked: {link_in(received[1])}")  # The server answers 500 with these words.

    settings.TOOLSNODE_BASE_URL = ""
    assert "TOOLSNODE_BASE_URL is not set" in after_sending()
    settings.TOOLSNODE_BASE_URL = "http://testserver"
    with monkeypatch.context() as changed:
        changed.delenv("TOOLSNODE_CREDENTIAL_SMTP")
        assert "TOOLSNODE_CREDENTIAL_SMTP" in after_sending()
    with monkeypatch.context() as changed:
        changed.setattr(mailbox, "append", quote_the_link)
        assert "Blocked: /answer/[redacted]" in after_sending()
    assert "was sent a link" in after_sending()


def test_no_email_leaves_for_a_task_that_is_decided_first(pause, admin, mailbox, send):
    admin.decide(pause(review={"guest": ADDRESS}))
    send()
    assert (mailbox, Message.objects.get().due_at) == ([], None)
