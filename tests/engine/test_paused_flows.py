"""Pausing a flow. The tests in this process skip the pause's wait, as no worker runs beside them."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from engine.models import AuditEntry, Run
from engine.runner import execute_batch
from engine.runner.intake import Intake
from engine.runner.pause_guard import PauseGuard
from engine.runs.test_runs import start_test
from engine.runtime import clock
from engine.transitions import pausing_flows
from tests.support.model import calls
from tests.support.waiting import until

PAY = "{name: pay, nodes: {send: {tool: probe_once}}}"


@pytest.fixture
def admin(transactional_db, api_as, probe, monkeypatch):
    monkeypatch.setattr(pausing_flows, "PAUSE_SECONDS", 0)
    return api_as("admin")


def test_starts_and_decisions_are_stored_and_go_on_after_a_resume(admin, probe):
    admin.publish("{name: pay, nodes: {send: {tool: probe_once, review: {before: true}}}}")
    decided, cancelled = admin.start("pay"), admin.start("pay")
    execute_batch()
    for _ in range(2):
        assert admin.post("/flows/pay/pause").json() == {"name": "pay", "paused": True}
    admin.decide(admin.tasks(decided)[0])
    started = admin.start("pay")
    assert admin.post(f"/runs/{cancelled['id']}/cancel").json()["status"] == "cancelled"
    execute_batch()
    assert [admin.run(run)["status"] for run in (decided, started)] == ["queued", "queued"]
    assert probe.count() == 0 and admin.get("/flows").json()["items"][0]["paused"]
    for _ in range(2):
        assert admin.post("/flows/pay/resume").json() == {"name": "pay", "paused": False}
    execute_batch()
    assert [admin.run(run)["status"] for run in (decided, started)] == ["succeeded", "waiting"]
    logged = AuditEntry.objects.filter(event__in=["flow.paused", "flow.resumed"]).order_by("id")
    assert [(each.event, each.actor) for each in logged] == [
        ("flow.paused", "admin"),
        ("flow.resumed", "admin"),
    ]
    assert admin.post("/flows/nope/pause").status_code == 404


def test_a_backlog_is_neither_leased_nor_written(admin):
    run = admin.start(admin.publish(PAY))
    admin.post("/flows/pay/runs/bulk", {"inputs": [{}] * 500})
    admin.post("/flows/pay/pause")
    intake = Intake()
    with CaptureQueriesContext(connection) as queries:
        assert intake.lease(saturated=False) == []
    assert len(queries) == 1 and intake.next_poll > intake.flows_read_at
    intake.wake(run["id"])
    assert intake.lease_named(saturated=lambda: False) is None
    assert set(Run.objects.values_list("revision", flat=True)) == {0}


def test_a_paused_sub_flow_holds_only_its_own_steps_and_those_of_its_sub_flows(admin, probe):
    admin.publish(PAY)
    admin.publish("{name: refund, nodes: {inner: {flow: pay}}}")
    admin.publish(
        "{name: outer, nodes: {free: {tool: probe}, each: {flow: refund, map: '{{ input.items }}'}}}"
    )
    admin.post("/flows/refund/pause")
    run, direct = admin.start("outer", {"items": [{}, {}]}), admin.start("pay")
    execute_batch()
    assert [call["key"] for call in probe.calls(run=run["id"])] == ["free"]
    assert admin.run(direct)["status"] == "succeeded"
    revision = Run.objects.get(id=run["id"]).revision
    execute_batch()
    assert Run.objects.get(id=run["id"]).revision == revision
    admin.post("/flows/refund/resume")
    execute_batch()
    assert admin.run(run)["status"] == "succeeded" and probe.count(run=run["id"]) == 3


def test_an_agent_waits_at_its_call_of_a_paused_flow(admin, probe, model):
    admin.publish("{name: pay, description: Pays, nodes: {send: {tool: probe_once}}}")
    admin.publish(
        "{name: helper, nodes: {a: {tool: agent, config: {tools: {pay: {flow: pay}}}, input: {prompt: Go}}}}"
    )
    model.script = [calls(("pay", {})), "Done."]
    admin.post("/flows/pay/pause")
    run = admin.start("helper")
    execute_batch()
    assert (len(model.requests), probe.count()) == (1, 0)
    admin.post("/flows/pay/resume")
    execute_batch()
    assert (admin.run(run)["status"], probe.count()) == ("succeeded", 1)


def test_a_test_run_goes_on_unless_it_would_have_an_effect(admin, users, probe):
    admin.publish(PAY)
    admin.post("/flows/pay/pause")
    runs = [start_test(PAY, {}, user=users["admin"], effects=effects) for effects in (False, True)]
    execute_batch()
    assert [Run.objects.get(id=run).status for run in runs] == ["succeeded", "queued"] and not probe.count()


def test_a_deadline_acts_once_the_flow_is_resumed(admin, monkeypatch):
    review = "{before: true, deadline: 3600, on_deadline: reject}"
    run = admin.start(
        admin.publish(f"{{name: pay, nodes: {{send: {{tool: probe_once, review: {review}}}}}}}")
    )
    execute_batch()
    admin.post("/flows/pay/pause")
    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() + 7200)
    execute_batch()
    assert admin.run(run)["status"] == "waiting"
    admin.post("/flows/pay/resume")
    execute_batch()
    assert admin.run(run)["status"] == "failed"


def test_no_permit_outlasts_what_a_worker_knows_of_pauses(transactional_db):
    intake = Intake()
    intake.read_flows()
    after_a_freeze = intake.flows_read_at + 60
    assert (
        PauseGuard(intake, bool).permit_end(after_a_freeze)
        == intake.flows_read_at + pausing_flows.PAUSE_SECONDS
    )


def test_the_pages_show_a_pause_and_let_operators_end_it(admin, client, users):
    admin.publish(PAY)
    run = admin.start(admin.publish("{name: outer, nodes: {inner: {flow: pay}}}"))
    client.force_login(users["operator"])
    assert "/flows/pay/resume/" in client.post("/flows/pay/pause/", follow=True).text
    assert "Paused" in client.get("/flows/").text
    assert "1 flow is paused:" in client.get("/").text
    assert "The flow pay is paused." in client.get(f"/runs/{run['id']}/").text
    assert "/flows/pay/pause/" in client.post("/flows/pay/resume/", follow=True).text
    assert "is paused" not in client.get(f"/runs/{run['id']}/").text + client.get("/").text
    client.force_login(users["viewer"])
    assert "Your role may not pause or resume flows." in client.post("/flows/pay/pause/").text


def test_leased_runs_finish_their_calls_and_begin_no_other(deployment):
    api, probe = deployment.api("admin"), deployment.probe
    flow = api.publish("""
        name: paused_midway
        nodes:
          slow: {tool: probe_once, config: {gate: paused_midway}}
          next: {tool: probe_once, needs: [slow]}
          retried: {tool: probe_repeatable, config: {fail: true}, retry: {attempts: 100, backoff: 0.05}}
    """)
    run = api.start(flow)["id"]
    until(lambda: probe.count("slow", run=run) and probe.count("retried", run=run))
    assert json.loads(deployment.cli("flow", "pause", "paused_midway").stdout)["paused"]
    made = probe.count(run=run)
    probe.open("paused_midway")
    assert "succeeded" in str(api.wait(run, "queued"))
    assert probe.count(run=run) == made
    deployment.cli("flow", "resume", "paused_midway")
    until(lambda: probe.count("next", run=run) == 1)
    api.post(f"/runs/{run}/cancel")
    assert probe.count("slow", run=run) == 1


def test_calls_that_wait_in_a_worker_are_taken_back(deploy, mode):
    site = deploy(mode, env={"TOOLSNODE_TOOL_CONCURRENCY": "probe_once=1"})
    api, probe = site.api("admin"), site.probe
    flow = api.publish("{name: pay, nodes: {send: {tool: probe_once, config: {gate: go}}}}")
    runs = [api.start(flow) for _ in range(6)]
    until(lambda: probe.count() == 1)
    api.post("/flows/pay/pause")
    probe.open("go")
    waiting = site.spawn("run", "pay", "--input", "{}", "--wait")
    until(lambda: "The flow 'pay' is paused" in waiting.output)
    assert sorted(api.run(run)["status"] for run in runs) == ["queued"] * 5 + ["succeeded"]
    assert probe.count() == 1
    api.post("/flows/pay/resume")
    assert {api.wait(run)["status"] for run in runs} == {"succeeded"}
    until(lambda: probe.count() == 7)
