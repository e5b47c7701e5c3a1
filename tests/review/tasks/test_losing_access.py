"""What happens when a person leaves a queue, is deactivated, or loses a token."""

import io
import re
import sqlite3
import uuid
from contextlib import closing

import httpx
import pytest
from channels.db import database_sync_to_async
from django.core.management import call_command
from django.test import AsyncClient, Client
from ninja.errors import AuthenticationError
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from engine.core.errors import Forbidden
from engine.models import AuditEntry
from engine.runtime import live
from review.models import Task
from tests.releases.test_stored_data import RECORDINGS
from tests.review.flows import pausing_flow
from tests.support.accounts import PASSWORD, create_token
from tests.support.admin_forms import open_form, save_form
from toolsnode_site.models import User


def page_of(user):
    return f"/admin/toolsnode_site/user/{user.pk}/change/"


def test_a_reviewer_whose_last_queue_is_removed_gets_no_task(pause, api_as, sign_in, users):
    task, outsider, pages = pause(), api_as("outsider"), sign_in("admin")
    save_form(pages, page_of(users["outsider"]), {"queues": []})
    listed = pages.get("/admin/toolsnode_site/user/").text
    assert "“outsider” is in no queue" in listed
    assert listed.count(">No queue<") == 1

    assert outsider.tasks() == outsider.get("/runs").json()["items"] == []
    assert outsider.post("/tasks/next").status_code == 204
    assert outsider.post(f"/tasks/{task['id']}/decision", {"action": "accept"}).status_code == 404
    assert "You are in no queue" in sign_in("outsider").get("/inbox/").text
    assert "You are in no queue" not in sign_in("reviewer").get("/inbox/").text


@pytest.mark.parametrize(("given", "queues"), [([], ["default"]), (["--queue", "legal"], ["legal"])])
def test_user_add_makes_a_reviewer_a_real_member_and_says_of_what(db, monkeypatch, given, queues):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    call_command("user", "add", "new", "--role", "reviewer", *given, stderr=(said := io.StringIO()))
    assert [queue.name for queue in User.objects.get().queues.all()] == queues
    assert f"these queues only: {queues[0]}." in said.getvalue()


def test_an_upgrade_makes_the_implied_members_of_default_real(deploy):
    site = deploy("embedded", seeded=False, start=False)
    site.home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(site.home / "toolsnode.sqlite3", isolation_level=None)) as database:
        database.executescript(RECORDINGS[0].read_text(encoding="utf-8"))
        database.executescript("""
            INSERT INTO toolsnode_site_user VALUES
                (2, '', NULL, 'implied', '', '', '', 1, '2026-01-01', 'reviewer'),
                (3, '', NULL, 'member', '', '', '', 1, '2026-01-01', 'reviewer'),
                (4, '', NULL, 'left', '', '', '', 0, '2026-01-01', 'operator');
            INSERT INTO review_queue (name, guidelines, undo_seconds) VALUES ('legal', '', 0);
            INSERT INTO review_queue_members (queue_id, user_id) VALUES ('legal', 3);
            UPDATE review_task SET assignee_id = 4 WHERE status = 'open';""")
        site.cli("migrate")
        members = database.execute("SELECT user_id, queue_id FROM review_queue_members ORDER BY user_id")
        assert members.fetchall() == [(2, "default"), (3, "legal")]
        assignees = database.execute("SELECT DISTINCT assignee_id FROM review_task WHERE status = 'open'")
        assert assignees.fetchall() == [(None,)]


@pytest.mark.parametrize(
    "change", [{"is_active": []}, {"role": "viewer"}, {"queues": []}, {"members": []}], ids=str
)
def test_claims_and_assignments_are_freed(pause, admin, api_as, sign_in, users, change):
    claimed, assigned, others = (f"/tasks/{pause()['id']}" for _ in range(3))
    api_as("reviewer").post(f"{claimed}/claim")
    admin.post(f"{assigned}/assign", {"user": "reviewer"})
    admin.post(f"{others}/assign", {"user": "operator"})
    held = Task.objects.order_by("id").values_list("claimed_by__username", "assignee__username")
    save_form(sign_in("admin"), page_of(users["reviewer"]), {"first_name": "Rae"})
    assert list(held.all()) == [("reviewer", None), (None, "reviewer"), (None, "operator")]

    page = "/admin/review/queue/default/change/" if "members" in change else page_of(users["reviewer"])
    assert save_form(sign_in("admin"), page, change).status_code == 302
    assert list(held.all()) == [(None, None), (None, None), (None, "operator")]
    assert AuditEntry.objects.get(event="task.unassigned").details["was"] == "reviewer"


@pytest.mark.parametrize("by_form", [True, False], ids=["in the admin", "in the database"])
def test_deactivation_ends_sessions_and_tokens_for_good(api_as, sign_in, users, by_form):
    api, browser, page = api_as("viewer"), Client(), page_of(users["viewer"])
    browser.force_login(users["viewer"])
    if by_form:
        save_form(sign_in("admin"), page, {"is_active": []})
    else:
        User.objects.filter(username="viewer").update(is_active=False)
    refused = save_form(sign_in("admin"), "/admin/toolsnode_site/token/add/", {"user": users["viewer"].pk})
    assert "This user is not active" in refused.text
    assert save_form(sign_in("admin"), page, {"is_active": "on"}).status_code == 302

    assert (api.get("/runs").status_code, browser.get("/runs/").status_code) == (401, 302)
    browser.post("/login/", {"username": "viewer", "password": PASSWORD})
    assert browser.get("/runs/").status_code == 200


@pytest.mark.parametrize("by_token", [True, False], ids=["API", "page"])
def test_an_export_under_way_breaks_off_at_a_deactivation(pause, admin, api_as, sign_in, users, by_token):
    admin.decide(pause({"text": "x" * 600_000}))
    admin.decide(pause({"text": "x" * 600_000}))
    browser = Client()
    browser.force_login(users["viewer"])
    reply = (
        api_as("viewer").get("/decisions/export")
        if by_token
        else browser.get("/inbox/history/export/?format=csv")
    )
    assert b"xxx" in next(reply.streaming_content)
    save_form(sign_in("admin"), page_of(users["viewer"]), {"is_active": []})
    with pytest.raises(AuthenticationError if by_token else Forbidden):
        next(reply.streaming_content)


def add_user(deployment, *options):
    name = f"user_{uuid.uuid4().hex[:8]}"
    deployment.cli("user", "add", name, *options, "--password-stdin", stdin=PASSWORD)
    return name


def test_an_open_inbox_is_sent_nothing_after_a_deactivation(deployment):
    queue = f"queue_{uuid.uuid4().hex[:8]}"
    name, api = add_user(deployment, "--role", "reviewer", "--queue", queue), deployment.api("admin")
    flow = api.publish(pausing_flow(queue, review={"queue": queue}))
    cookie = "; ".join(f"{key}={value}" for key, value in deployment.cookies(name).items())
    url = f"{deployment.url.replace('http', 'ws')}/ws/inbox/"
    with httpx.Client(base_url=deployment.url, cookies=deployment.cookies("admin"), trust_env=False) as admin:
        found = admin.get("/admin/toolsnode_site/user/", params={"q": name}).text
        page = re.search(r"/admin/toolsnode_site/user/\d+/change/", found)[0]
        form = open_form(admin, page) | {"is_active": []}
        with connect(url, origin=deployment.url, additional_headers={"Cookie": cookie}, proxy=None) as socket:
            assert "Nothing is waiting" in socket.recv(timeout=30)
            assert admin.post(page, data=form).status_code == 302
            run = api.wait(api.start(flow, {"text": "too late"}), "waiting")
            with pytest.raises(ConnectionClosed, match="4403"):
                socket.recv(timeout=30)
    api.post(f"/runs/{run['id']}/cancel")


async def test_a_long_poll_delivers_nothing_once_its_token_is_revoked(admin, work, users, monkeypatch):
    """The token is revoked, and the run ends, while the request is known to be waiting."""

    def start():
        flow = admin.publish({"name": "quick", "nodes": {"a": {"tool": "echo"}}})
        return admin.start(flow, {"text": "a secret"}), create_token(users["viewer"])

    def revoke_and_finish():
        call_command("token", "revoke", "--user", "viewer", stdout=io.StringIO())
        work()

    run, token = await database_sync_to_async(start)()
    monkeypatch.setattr(live.Changes, "wait", lambda *_: database_sync_to_async(revoke_and_finish)())
    headers = {"Authorization": f"Bearer {token}"}
    reply = await AsyncClient().get(f"/api/v1/runs/{run['id']}?wait=60", headers=headers)
    assert (reply.status_code, "a secret" in reply.text) == (401, False)
