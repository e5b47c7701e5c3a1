"""Test runs: what they call, and whom they reach."""

import json

import pytest

from engine.actors import SYSTEM
from engine.flows.versions import TEST_FLOW, current_version, publish_flow
from engine.metrics.store import render_metrics
from engine.models import Run
from engine.runner import execute_batch
from engine.runs import RunView
from engine.runs.test_runs import start_test
from engine.transitions import rerun_step, start_run
from review.models import Decision, Task
from tests.support.waiting import until

ASKS = {"a": {"tool": "probe", "config": {"output": {"confidence": 0.1}}, "review": {"below": 0.5}}}


@pytest.fixture
def try_out(visit):
    def try_out(nodes, **options):
        run_id = start_test(json.dumps({"name": "example", "nodes": nodes}), {}, **options, user=SYSTEM)
        execute_batch()
        return Run.objects.get(id=run_id)

    return try_out


@pytest.mark.parametrize("effects", [False, True])
def test_tools_with_effects_are_called_only_if_asked_wherever_they_stand(try_out, probe, effects):
    risky = {"tool": "probe_once", "config": {"key": "risky"}}
    publish_flow({"name": "inner", "nodes": {"a": risky}}, user=SYSTEM)
    message = {"tool_calls": [{"id": "1", "function": {"name": "probe_once", "arguments": "{}"}}]}
    nodes = {
        "plain": risky | {"tool": "probe_repeatable"},
        "mapped": risky | {"map": [1]},
        "sub": {"flow": "inner"},
        "spare": {"tool": "probe", "config": {"fail": True}, "fallback": risky},
        "calls": {
            "tool": "tool_calls",
            "config": {"tools": {"probe_once": risky}},
            "input": {"message": message},
        },
    }
    run = try_out(nodes, effects=effects)
    assert (run.status, probe.count("spare"), probe.count("risky")) == ("succeeded", 1, 5 * effects)
    assert sum(step.not_called for step in RunView(run, user=SYSTEM).walk()) == 5 * (not effects)


def test_the_overview_and_the_metrics_count_only_real_runs(try_out, probe, visit):
    fails = {"tool": "probe", "config": {"fail": True}}
    for effects in (False, True):
        assert try_out({"tried": fails}, effects=effects).status == "failed"
    publish_flow({"name": "example", "nodes": {"real": fails}}, user=SYSTEM)
    start_run("example", {}, user=SYSTEM)
    execute_batch()

    figures = visit("viewer").get("/").context
    assert {each.name: each.count for each in figures["states"] if each.count} == {"failed": 1}
    assert [(each.name, each.count) for each in figures["failing_flows"]] == [("example", 1)]
    until(lambda: b'node="real"' in render_metrics())
    assert b'node="tried"' not in render_metrics()


def test_what_follows_an_uncalled_step_gets_blanks_or_a_given_output(try_out, probe, visit):
    schema = {"properties": {"id": {"type": "string"}, "state": {"enum": ["sent", "held"]}}}
    run = try_out(
        {"a": {"tool": "probe_once", "output_schema": schema}, "b": {"tool": "echo", "needs": ["a"]}}
    )
    assert run.output == {"b": {"id": "(not called)", "state": "sent"}}
    page = visit("viewer").get(f"/runs/{run.id}/?step=a").text
    assert "Test run" in page
    assert "Not called" in page
    for output in (None, {"id": "7"}):
        rerun_step(run.id, "a", output=output, user=SYSTEM)
        execute_batch()
    assert (Run.objects.get().output, probe.count("a")) == ({"b": {"id": "7"}}, 0)


def test_a_test_run_takes_no_version_and_its_flow_cannot_be_started(try_out, api_as):
    first = publish_flow({"name": "example", "nodes": {"b": {"tool": "echo"}}}, user=SYSTEM)
    run, api = try_out(ASKS), api_as("operator")
    assert current_version("example") == first
    assert publish_flow({"name": "example", "nodes": ASKS}, user=SYSTEM).number == 2
    assert api.get(f"/runs/{run.id}").json()["version"] == 0
    assert api.get("/runs?flow=example").json()["items"] == []
    assert api.post(f"/flows/{TEST_FLOW}/runs", json={"input": {}}).status_code == 404


def test_no_callback_can_be_set_on_test_runs(try_out, visit):
    publish_flow({"name": "real", "nodes": ASKS}, user=SYSTEM)
    try_out(ASKS)
    form = visit("admin").get("/admin/engine/callback/add/").context["adminform"].form
    assert [flow.name for flow in form.fields["flow"].queryset] == ["real"]


def test_its_admin_answers_it_and_no_reviewer_hears_of_it(try_out, visit):
    run = try_out(ASKS)
    assert run.status == "waiting"
    url = f"/admin/engine/flow/test/{run.id}/"
    answer = {"step": "a", "ticket": 1, "action": "edit", "edits": "output", "value": '{"ok": 1}'}
    assert visit("operator").post(url, answer).status_code in (302, 403)
    assert "not valid JSON" in visit("admin").post(url, answer | {"value": "{"}).text
    assert [visit("admin").post(url, answer).status_code for _ in range(2)] == [200, 409]
    execute_batch()
    assert Run.objects.get().output == {"a": {"ok": 1}}
    assert (Task.objects.count(), Decision.objects.count()) == (0, 0)


def test_a_real_run_cannot_be_answered_as_a_test(run_of, visit):
    answer = {"step": "a", "ticket": 1, "action": "accept", "edits": "output"}
    assert visit("admin").post(f"/admin/engine/flow/test/{run_of(ASKS).id}/", answer).status_code == 404
    assert Task.objects.get().status == "open"
