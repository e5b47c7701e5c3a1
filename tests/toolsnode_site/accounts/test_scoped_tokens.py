"""Tokens that can start some flows or post some events. The walk in test_routes.py has what they cannot."""

import json
from io import StringIO

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from engine.core.errors import InvalidInput, NotFound
from engine.models import AuditEntry, Event, Flow, Run
from engine.models.token_runs import TokenRun
from engine.runner import execute_batch
from tests.support.accounts import create_token
from tests.support.api import InProcessApi
from toolsnode_site.accounts import tokens
from toolsnode_site.models import Token, User
from toolsnode_site.web.api.starts import StartRequest, Starts

ASK = {"name": "ask", "nodes": {"question": {"tool": "human"}}}


@pytest.fixture
def admin(transactional_db, api_as):
    api = api_as("admin")
    api.publish(ASK)
    api.publish("{name: pay, nodes: {say: {tool: echo}}}")
    return api


@pytest.fixture
def scoped(admin, users):
    def make(user="viewer", flows=("ask",), events=()):
        api = InProcessApi(secret := create_token(users[user], flows, events))
        api.secret = secret
        return api

    return make


def start(api, flow="ask", **body):
    return api.post(f"/flows/{flow}/runs", json=body)


def gathered(api, flow="ask", **body):
    return StartRequest(flow, api.secret, json.dumps(body).encode())


def upload(api):
    client = Client(headers={"Authorization": f"Bearer {api.secret}"})
    return client.post("/api/v1/attachments", {"file": ContentFile(b"text", "a.txt")})


def token_command(*arguments):
    call_command("token", *arguments, stdout=(output := StringIO()))
    return output.getvalue().strip()


@pytest.mark.parametrize("user", ["admin", "reviewer", "viewer"])
def test_it_asks_and_reads_the_answer_but_cannot_give_it(scoped, admin, user):
    agent = scoped(user)
    run = agent.start("ask", {"prompt": "Ship it?"})
    execute_batch()
    (task,) = admin.tasks(run)
    answer = {"action": "edit", "output": {"ship": True}}
    assert agent.post(f"/tasks/{task['id']}/decision", json=answer).status_code == 403
    admin.decide(task, **answer)
    execute_batch()
    assert agent.run(run) == admin.run(run) | {"usage": None}
    assert agent.run(run)["steps"]["question"]["output"] == {"ship": True}


def test_a_refusal_does_not_tell_which_flows_exist(scoped):
    real, unknown = (start(scoped(), flow) for flow in ("pay", "pax"))
    assert real.status_code == unknown.status_code == 403
    assert (
        real.json() == unknown.json() == {"detail": "This token may not start that flow. It may start: ask."}
    )


def test_only_the_token_that_started_a_run_reads_and_cancels_it(scoped):
    mine, sibling = scoped("operator"), scoped("operator")
    bulk = mine.post("/flows/ask/runs/bulk", json={"inputs": [{}, {}]}).json()["ids"]
    (quick,) = Starts().start([gathered(mine)])
    for run in (*bulk, json.loads(quick)["id"], mine.start("ask")["id"]):
        assert sibling.get(f"/runs/{run}").status_code == 404
        assert sibling.post(f"/runs/{run}/cancel").status_code == 404
        assert mine.run(run)["status"] == "queued"
        assert mine.post(f"/runs/{run}/cancel").json()["status"] == "cancelled"


def test_it_cannot_tell_an_audit_from_a_doubt(scoped, admin):
    for name, review in {"drawn": {"below": 0.1, "audit": 1}, "unsure": {"below": 0.9}}.items():
        admin.publish({"name": name, "nodes": {"say": {"tool": "echo", "review": review}}})
    agent = scoped("admin", ["drawn", "unsure"])
    runs = [agent.start(flow, {"confidence": 0.5}) for flow in ("drawn", "unsure")]
    execute_batch()
    drawn, unsure = (agent.run(run) for run in runs)
    for run in (drawn, unsure):
        del run["id"], run["flow"], run["created_at"], run["steps"]["say"]["started_at"]
    assert drawn == unsure and drawn["status"] == "waiting"


@pytest.mark.parametrize("key", ["order-1", "k" * 255], ids=["short", "longest"])
def test_a_key_neither_reveals_nor_hands_over_another_run(scoped, api_as, key):
    operator, mine, sibling, stranger = api_as("operator"), scoped("operator"), scoped("operator"), scoped()
    ids = [api.start("ask", idempotency_key=key)["id"] for api in (mine, operator, stranger)]
    assert len(set(ids)) == 3
    assert [api.start("ask", idempotency_key=key)["id"] for api in (mine, operator, stranger)] == ids
    assert start(mine, input={"n": 1}, idempotency_key=key).status_code == 422
    assert Starts().start([gathered(api, idempotency_key=key) for api in (mine, sibling)]) == [None, None]
    for given in ({}, {"n": 1}):
        refused = start(sibling, input=given, idempotency_key=key)
        assert refused.status_code == 409 and ids[0] not in refused.text
    assert (Run.objects.count(), TokenRun.objects.count()) == (3, 2)


def test_gathered_starts_share_a_statement_that_checks_each_scope(scoped, users):
    starts, agent, other = Starts(), scoped("admin"), scoped(flows=["pay"])
    plain = StartRequest("pay", create_token(users["operator"]), b"{}")
    group = [gathered(agent), gathered(agent, "pay"), gathered(other, "pay", idempotency_key="a"), plain]
    answers = starts.start(group)
    assert [bool(each) for each in answers] == [True, False, True, True]
    assert json.loads(answers[0]) == agent.run(json.loads(answers[0]))
    assert TokenRun.objects.count() == 2

    assert all(starts.start([gathered(agent), plain]))
    if connection.vendor == "postgresql":
        with CaptureQueriesContext(connection) as queries:
            assert all(starts.start([gathered(agent), plain]) + starts.start([plain]))
        assert ["token_flows" in each["sql"] or "tokenrun" in each["sql"] for each in queries] == [
            True,
            False,
        ]


@pytest.mark.parametrize(
    ("end_access", "status"),
    [
        (lambda: Token.flows.through.objects.all().delete(), 403),
        (lambda: Token.objects.update(revoked_at="2020-01-01T00:00Z"), 401),
        (lambda: User.objects.update(is_active=False), 401),
        (lambda: User.objects.update(role="viewer"), 401),
    ],
    ids=["flow gone", "revoked", "deactivated", "demoted"],
)
def test_a_remembered_scope_ends_at_once(scoped, end_access, status):
    starts, agent = Starts(), scoped("operator")
    assert all(starts.start([gathered(agent)]))
    end_access()
    assert starts.start([gathered(agent)]) == [None]
    assert start(agent).status_code == status
    assert Run.objects.count() == 1


def test_a_new_flow_of_the_same_name_is_outside_the_scope(scoped, admin, client, users):
    agent = scoped("admin")
    client.force_login(users["admin"])
    client.post(f"/admin/engine/flow/{Flow.objects.get(name='ask').pk}/delete/", {"post": "yes"})
    admin.publish(ASK)
    assert start(agent).status_code == agent.get("/tasks").status_code == 403
    assert "Nothing: its flows were deleted" in client.get("/admin/toolsnode_site/token/").text


def test_it_reads_and_passes_on_only_its_own_files_and_those_of_its_runs(scoped, admin, users):
    mine, sibling = scoped("admin"), scoped("admin")
    own, foreign = upload(mine).json(), upload(sibling).json()
    assert mine.get(f"/attachments/{own['attachment']}").getvalue() == b"text"
    assert mine.get(f"/attachments/{foreign['attachment']}").status_code == 404
    assert start(mine, input={"file": foreign}).status_code == 422
    run = mine.start("ask", {"file": own})
    execute_batch()
    admin.decide(admin.tasks(run)[0], "edit", output={"file": foreign})
    assert mine.get(f"/attachments/{foreign['attachment']}").status_code == 200
    assert sibling.get(f"/attachments/{own['attachment']}").status_code == 404


def test_an_event_token_posts_only_that_event_and_has_ids_of_its_own(scoped, admin):
    bank, paid = scoped(flows=(), events=["paid"]), {"name": "paid", "key": "a", "id": 1}
    assert admin.post("/events", json=paid | {"key": "secret"}).status_code == 202
    assert [bank.post("/events", json=paid).status_code for _ in range(2)] == [202, 200]
    assert bank.post("/events", json=paid | {"name": "refunded"}).status_code == 403
    assert start(bank).status_code == upload(bank).status_code == 403
    assert Event.objects.count() == 2


def test_the_command_makes_lists_logs_and_revokes_one(admin):
    secret = token_command("create", "viewer", "--flow", "pay", "--flow", "ask", "--event", "paid")
    scope = {"flows": ["ask", "pay"], "events": ["paid"]}
    assert json.loads(token_command("list", "viewer"))["scope"] == scope
    assert json.loads(token_command("list", "admin"))["scope"] is None
    assert AuditEntry.objects.get(event="token.created", subject="viewer").details.items() >= scope.items()
    assert sorted(tokens.authenticate(secret).flows) == scope["flows"]
    token_command("revoke", secret)
    assert tokens.authenticate(secret) is None
    with pytest.raises(NotFound, match="ask"):
        token_command("create", "reviewer", "--flow", "aks")
    with pytest.raises(InvalidInput, match="--event"):
        token_command("create", "reviewer", "--event", "")
    assert not Token.objects.filter(user__username="reviewer").exists()


def test_the_admins_page_makes_one_whose_scope_cannot_change(admin, client, users):
    client.force_login(users["admin"])
    add = "/admin/toolsnode_site/token/add/"
    form = {"user": users["viewer"].pk, "flows": [Flow.objects.get(name="ask").pk], "events": "paid, sent"}
    form["form_key"] = client.get(add).context["adminform"].form["form_key"].value()
    assert "cannot be the name of an event" in client.post(add, form | {"events": "a?"}).text
    page = client.post(add, form)
    assert "Starts ask · Posts paid, sent" in page.text
    token = page.context["token"]
    change = f"/admin/toolsnode_site/token/{token.pk}/change/"
    stamp = client.get(change).context["adminform"].form["stamp"].value()
    assert client.post(change, {"stamp": stamp, "label": "bot", "events": "other"}).status_code == 302
    actor = tokens.authenticate(token.secret)
    assert (list(actor.flows), actor.events) == (["ask"], {"paid", "sent"})
