"""Starts that share a statement must each end as they would have alone."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from engine.models import Run, StartKey
from engine.runtime import gathering
from tests.support.accounts import create_token
from toolsnode_site.models import Token, User
from toolsnode_site.web.api.handler import ApiHandler
from toolsnode_site.web.api.starts import StartRequest, Starts

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}, "unit": {"default": "kg"}}}
INNER = {"name": "inner", "nodes": {"say": {"tool": "echo"}}}
OUTER = {"name": "outer", "input_schema": SCHEMA, "nodes": {"a": {"tool": "echo"}, "b": {"flow": "inner"}}}


@pytest.fixture
def admin(api_as):
    api = api_as("admin")
    api.publish(INNER)
    api.publish(OUTER)
    return api


@pytest.fixture
def token(users):
    return create_token(users["operator"])


@pytest.fixture
def starts(admin, token):
    """It has started a run with the token, so it remembers the user and the flow."""
    made = Starts()
    assert made.start([request(token)])[0]
    Run.objects.all().delete()
    return made


def request(token, flow="outer", **body):
    return StartRequest(flow, token, json.dumps(body).encode())


def test_the_answer_and_the_rows_are_those_of_the_route(starts, token, api_as):
    body = {"input": {"n": "7", "text": "nul \x00 é", "big": 10**30}}
    quick = json.loads(starts.start([request(token, **body, idempotency_key="quick")])[0])
    operator = api_as("operator")
    usual = operator.start("outer", **body, idempotency_key="usual")

    assert quick == operator.start("outer", **body, idempotency_key="quick")
    assert quick == usual | {"id": quick["id"], "created_at": quick["created_at"]}
    first, second = Run.objects.values()
    assert {name for name in first if first[name] != second[name]} == {"id", "created_at", "due_at"}
    assert len(set(StartKey.objects.values_list("input_digest"))) == 1


def test_starts_of_many_users_and_flows_take_one_statement(starts, token, users):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite takes a statement for each start, in one transaction")
    other = create_token(users["admin"])
    starts.start([request(other, "inner")])
    group = [request(token, idempotency_key=str(n)) for n in range(50)] + [request(other, "inner")] * 50
    with CaptureQueriesContext(connection) as queries:
        assert all(starts.start(group))
    assert len(queries) == 1
    assert Run.objects.filter(flow__name="outer", started_by=users["operator"]).count() == 50
    assert Run.objects.filter(flow__name="inner", started_by=users["admin"]).count() == 51


def test_bad_requests_are_left_to_the_route_and_their_neighbours_start(starts, token, users):
    bad = [
        request(token, input={"n": "seven"}),
        request(token, input={"text": "\ud800"}),
        request(token, input={"x": float("nan")}),
        request(token, input=[]),
        request(token, misspelt=1),
        request(token, idempotency_key=""),
        request(token, idempotency_key="\x00"),
        request(token, "nowhere"),
        request(token, "\x00"),
        request("tn_wrong"),
        request(create_token(users["viewer"])),
        StartRequest("outer", token, b"[" * 5000),
    ]
    first, *refused, last = starts.start([request(token), *bad, request(token)])
    assert refused == [None] * len(bad)
    assert {str(run.id) for run in Run.objects.all()} == {json.loads(each)["id"] for each in (first, last)}


@pytest.mark.parametrize(
    "end_access",
    [
        lambda: Token.objects.update(revoked_at=timezone.now()),
        lambda: Token.objects.update(expires_at=timezone.now() - timedelta(seconds=1)),
        lambda: Token.objects.all().delete(),
        lambda: User.objects.update(role="reviewer"),
        lambda: User.objects.update(is_active=False),
    ],
    ids=["revoked", "expired", "deleted", "role lost", "deactivated"],
)
def test_a_remembered_token_stops_working_at_once(starts, token, end_access):
    end_access()
    assert starts.start([request(token, idempotency_key="k")]) == [None]
    assert not Run.objects.exists() and not StartKey.objects.exists()


@pytest.mark.parametrize("flow", [OUTER, INNER], ids=["flow", "sub-flow"])
def test_no_run_starts_on_a_version_that_has_been_replaced(starts, token, admin, flow):
    admin.publish(flow | {"description": "newer"})
    assert starts.start([request(token)]) == [None]
    assert starts.start([request(token)])[0]
    admin.start("outer")
    quick, usual = Run.objects.values_list("version", "pins")
    assert quick == usual


def test_a_key_starts_one_run_within_a_group_and_after_it(starts, token, admin):
    admin.start("outer", idempotency_key="old")
    answers = starts.start([request(token, idempotency_key=key) for key in ("old", "new", "new")])
    assert answers[0] is None
    (started,) = filter(None, answers)
    assert starts.start([request(token, idempotency_key="new")]) == [None]
    assert str(StartKey.objects.get(key="new").first_run) == json.loads(started)["id"]
    assert Run.objects.count() == 2


async def test_a_start_whose_commit_is_in_doubt_is_not_tried_again(transactional_db, monkeypatch):
    def lose_the_connection(self, requests):
        raise OperationalError("The connection was lost.")

    async def receive():
        return {"type": "http.request", "body": b"{}"}

    monkeypatch.setattr(Starts, "start", lose_the_connection)
    monkeypatch.setattr(ApiHandler, "handle", lambda *_: pytest.fail("The route was called."))
    headers, sent = [(b"host", b"localhost"), (b"authorization", b"Bearer x")], asyncio.Queue()
    scope = {"method": "POST", "path": "/api/v1/flows/f/runs", "query_string": b"", "headers": headers}
    await ApiHandler()(scope, receive, sent.put)
    assert sent.get_nowait()["status"] == 503


@pytest.mark.parametrize("hangs", [False, True])
async def test_requests_that_come_during_a_call_share_the_next(transactional_db, monkeypatch, hangs):
    monkeypatch.setattr(gathering, "PATIENCE_SECONDS", 0.05 if hangs else 600)
    groups, begun, go = [], threading.Event(), threading.Event()

    def double(numbers):
        groups.append(numbers)
        if numbers == [0]:
            begun.set()
            go.wait(60)
        return [2 * each for each in numbers]

    gatherer = gathering.Gatherer(double)
    first = gatherer.ask(0)
    await asyncio.to_thread(begun.wait)
    others = asyncio.gather(*map(gatherer.ask, (1, 2, 3)))
    if hangs:
        await others
        assert not first.done()
    go.set()
    assert (await first, await others, groups) == (0, [2, 4, 6], [[0], [1, 2, 3]])


def test_concurrent_requests_each_get_their_own_answer(deployment):
    api = deployment.api("operator")
    path = f"/flows/{deployment.api().publish(INNER | {'name': 'gathered', 'input_schema': SCHEMA})}/runs"
    bodies = [{"input": {"n": n if n % 3 else "bad"}} for n in range(12)] + [{"idempotency_key": "same"}] * 4
    with ThreadPoolExecutor(len(bodies)) as threads:
        answers = list(threads.map(lambda body: api.post(path, json=body), bodies))

    assert [each.status_code for each in answers[:12]] == [422, 201, 201] * 4
    assert all(each.json()["input"]["n"] == n for n, each in enumerate(answers[:12]) if n % 3)
    assert sorted(each.status_code for each in answers[12:]) == [200, 200, 200, 201]
    assert len({each.json()["id"] for each in answers[12:]}) == 1
    assert answers[1].headers["x-content-type-options"] == "nosniff"
    assert api.post(path, json={}, headers={"Host": "example.com"}).status_code == 400
    assert api.post(f"{path}?misspelt=1", json={}).status_code == 422
    assert len(api.start("gathered", {"text": "x" * 200_000})["input"]["text"]) == 200_000
    assert len(api.get("/runs?flow=gathered").json()["items"]) == 10


def test_a_group_does_not_wait_for_a_key_that_another_transaction_holds(transactional_db, starts, token):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one lock for all writes")
    hold = """INSERT INTO engine_startkey (flow_id, key, input_digest, first_run)
        SELECT id, 'held', '', gen_random_uuid() FROM engine_flow WHERE name = 'outer'"""
    with psycopg.connect(**connection.get_connection_params()) as holder:
        holder.execute(hold)
        assert starts.start([request(token, idempotency_key="held"), request(token)]) == [None, None]
        holder.rollback()
    assert not Run.objects.exists()
    assert connection.connection.execute("SHOW lock_timeout").fetchone() == ("0",)
