"""A start that is sent again starts nothing."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from standardwebhooks import Webhook

from engine.actors import SYSTEM
from engine.models import Flow, InboundWebhook, Run
from engine.runner import execute_batch
from engine.transitions import start_run
from engine.transitions.idempotency_keys import KeyReused
from engine.transitions.pruning import prune_runs

NODES = {"a": {"tool": "echo"}}
NUMBERED = {"properties": {"n": {"type": "integer"}}}


@pytest.fixture
def start(site):
    site.publish(NODES, input_schema=NUMBERED)

    def start(given, key="k"):
        path, name = ("runs/bulk", "inputs") if isinstance(given, list) else ("runs", "input")
        return site.api.post(f"/flows/flow/{path}", json={name: given, "idempotency_key": key})

    return start


def prune_all():
    execute_batch()
    assert prune_runs(timezone.now()) > 0
    assert not Run.objects.exists()


@pytest.mark.parametrize("other", [{"x": 2}, {"x": "1"}, {"x": True}, {}, {"n": "bad"}, [{"x": 1}]])
def test_another_input_under_a_used_key_is_refused(start, other):
    run = start({"x": 1}).json()
    refused = start(other)
    assert refused.status_code == 422
    [fault] = refused.json()["detail"]
    assert fault["path"] == "idempotency_key"
    assert "already used with another input" in refused.text and run["id"] in refused.text
    assert Run.objects.count() == 1


def test_the_same_input_spelt_otherwise_is_the_same(start):
    first = start({"n": 3, "more": {"a": 20.0, "b": [1, 2]}})
    again = start({"more": {"b": [1, 2], "a": 20}, "n": 3})
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])


@pytest.mark.parametrize("given", [{"n": "3"}, [{"n": "3"}]])
@pytest.mark.parametrize("schema", [{"required": ["new"]}, {"properties": {"n": {"type": "string"}}}])
def test_a_resend_is_known_after_the_schema_has_changed(site, start, given, schema):
    start(given)
    site.publish(NODES, input_schema=schema)
    assert start(given).status_code == 200
    assert Run.objects.get().input == {"n": 3}


def test_a_refused_start_does_not_use_its_key(start):
    assert [start(each).status_code for each in ({"n": "x"}, [{}, {"n": "x"}], {"n": 1})] == [422, 422, 201]


def test_a_key_outlives_its_run(start):
    run = start({"n": 1}).json()
    prune_all()
    again = start({"n": 1})
    assert again.status_code == 409
    assert run["id"] in again.text and "pruned" in again.text
    assert start({"n": 2}).status_code == 422
    assert not Run.objects.exists()


def test_a_bulk_start_takes_a_key(start):
    inputs = [{"n": 1}, {"n": 2}, {"n": 2}]
    first, again = start(inputs), start(inputs)
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert [str(run.id) for run in Run.objects.order_by("id")] == first.json()["ids"]
    assert {start(other).status_code for other in (inputs[:2], inputs[::-1], [], {"n": 1})} == {422}
    prune_all()
    assert start(inputs).json() == first.json()
    assert start(inputs, key="").status_code == 422
    assert not Run.objects.exists()


def test_a_start_without_a_key_reads_the_flow_and_inserts_the_run(start):
    start_run("flow", {}, user=SYSTEM)
    with CaptureQueriesContext(connection) as queries:
        start_run("flow", {}, user=SYSTEM)
    assert len([each for each in queries if each["sql"].split()[0] not in ("BEGIN", "COMMIT")]) == 2


def test_a_webhook_id_is_a_key(start, users):
    hook = InboundWebhook.objects.create(name="in", flow=Flow.objects.get(), user=users["operator"])

    def send(body):
        now = datetime.now(UTC)
        headers = {"webhook-id": "m1", "webhook-timestamp": str(int(now.timestamp()))}
        headers["webhook-signature"] = Webhook(hook.secret).sign("m1", now, body)
        return Client().post("/api/v1/hooks/in", body, "application/json", headers=headers)

    first, other = send('{"a": 1, "b": 2}'), send('{"a": 9}')
    assert (first.status_code, other.status_code) == (201, 422)
    assert other.json()["detail"][0]["path"] == "webhook-id"
    prune_all()
    again = send('{"b": 2, "a": 1}')
    assert (again.status_code, again.json(), Run.objects.count()) == (200, first.json(), 0)


def test_a_start_form_sent_twice_starts_one_run(start, client, users):
    client.force_login(users["operator"])
    path = "/runs/new/?flow=flow"
    form = {"nonce": client.get(path).context["nonce"], "field0": "1"}
    assert client.post(path, form).url == client.post(path, form).url
    assert Run.objects.count() == 1
    prune_all()
    assert "pruned" in client.post(path, form).text
    assert not Run.objects.exists()


def test_the_command_takes_a_key(start):
    def run(given):
        call_command("run", "flow", "--input", given, "--idempotency-key", "k", stdout=(output := StringIO()))
        return json.loads(output.getvalue())["id"]

    assert run('{"n": 1}') == run('{"n": 1}') == start({"n": 1}).json()["id"]
    with pytest.raises(KeyReused, match="already used with another input"):
        run('{"n": 2}')


def test_starts_that_race_under_one_key_start_once(deployment):
    api = deployment.api("admin")
    flow = api.publish({"name": "racing_keys", "nodes": NODES})

    def send(number):
        body = {"inputs": [{"n": number % 2}] * 3, "idempotency_key": "k"}
        return api.post(f"/flows/{flow}/runs/bulk", json=body).status_code

    with ThreadPoolExecutor(8) as clients:
        assert sorted(clients.map(send, range(8))) == [200] * 3 + [201] + [422] * 4
    assert len(api.get("/runs", params={"flow": flow}).json()["items"]) == 3
