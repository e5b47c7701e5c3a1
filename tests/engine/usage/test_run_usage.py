"""A run's usage has every request that a model answered for it, once, and the daily totals agree."""

import threading

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from engine import ToolError, ToolsNode
from engine.metrics.tallies import sums_by
from engine.models.tallies import UsageTally
from engine.runner import batch, execute_batch
from engine.tools.catalog import registry
from tests.engine.runner.sites import sql
from tests.support.accounts import create_token
from tests.support.api import InProcessApi
from tests.support.model import calls
from tests.support.waiting import until

ASK = {"tool": "llm", "input": {"prompt": "Hi"}}
LABEL = {"type": "object", "properties": {"label": {"type": "string"}}, "required": ["label"]}
SAMPLED = ASK | {"config": {"confidence": "agreement", "samples": 3}}


def assert_counts(run, requests):
    cost = pytest.approx(0.00028 * requests)
    assert run["usage"] == {"prompt_tokens": 90 * requests, "completion_tokens": 10 * requests, "cost": cost}
    assert sum(UsageTally.objects.values_list("requests", flat=True)) == requests
    assert sum(UsageTally.objects.values_list("cost", flat=True)) == cost


def change_replies(model, change):
    answer = model.answer
    model.answer = lambda request: change(*answer(request))


@pytest.fixture
def hanging_samples(model):
    """The model answers its first request alone."""
    over = threading.Event()

    def change(status, reply):
        if len(model.requests) > 1:
            over.wait(30)
        return status, reply

    change_replies(model, change)
    model.handle_error = lambda *arguments: None
    yield
    over.set()


@pytest.mark.parametrize(
    ("node", "status", "requests"),
    [
        ({"tool": "echo"}, "succeeded", 0),
        (SAMPLED, "succeeded", 3),
        (ASK | {"config": {"schema": LABEL}, "retry": {"attempts": 2}}, "failed", 2),
        (ASK | {"config": {"schema": LABEL}, "fallback": {"tool": "llm", "config": {}}}, "succeeded", 2),
        (ASK | {"map": "{{ input.items }}"}, "succeeded", 70),
        (ASK | {"review": {"when": "{{ true }}"}}, "waiting", 1),
    ],
    ids=["no model", "samples", "failed attempts", "fallback", "map", "paused"],
)
def test_every_answered_request_counts(flows, model, node, status, requests):
    run = flows.run({"ask": node}, {"items": list(range(70))})
    assert (run["status"], len(model.requests)) == (status, requests)
    assert_counts(run, requests)


def test_an_agents_turns_and_its_sub_flows_count_under_their_own_nodes(flows, model):
    flows.api.publish({"name": "inner", "nodes": {"ask": ASK}})
    model.script = [calls(("look", {})), "Done"]
    run = flows.run({"help": ASK | {"tool": "agent", "config": {"tools": {"look": {"flow": "inner"}}}}})
    assert_counts(run, 3)
    found = sums_by(UsageTally.objects.all(), UsageTally.labels)
    assert [list(each.values())[:4] for each in found] == [
        ["flow", "help", "small", 2],
        ["inner", "ask", "small", 1],
    ]


def test_a_step_that_is_sent_back_or_rerun_adds_at_the_price_of_that_time(flows, settings):
    run = flows.run({"ask": ASK | {"review": {"when": "{{ true }}"}}})
    flows.api.decide(flows.api.tasks(run)[0], "retry", comment="Shorter")
    assert_counts(flows.settle(run), 2)
    settings.TOOLSNODE_MODEL_PRICES = {"small": {"prompt": 0, "completion": 1000}}
    flows.api.ask_rerun(run, "ask")
    assert flows.settle(run)["usage"] == {"prompt_tokens": 270, "completion_tokens": 30, "cost": 0.01056}


def test_a_cache_hit_is_free(flows):
    node = {"ask": ASK | {"cache": {"ttl": 60}}}
    assert [flows.run(node)["usage"]["prompt_tokens"] for _ in range(2)] == [90, 0]


def test_one_request_without_a_price_makes_the_cost_null(flows):
    run = flows.run({"known": ASK, "other": ASK | {"config": {"model": "large"}}})
    assert run["usage"] == {"prompt_tokens": 180, "completion_tokens": 20, "cost": None}


def test_what_a_timed_out_attempt_had_used_counts(flows, hanging_samples):
    run = flows.run({"ask": SAMPLED | {"timeout": 2}})
    assert run["error"]["kind"] == "timeout"
    assert_counts(run, 1)


def test_what_a_cancelled_attempt_had_used_counts(flows, model, hanging_samples):
    run = flows.api.start(flows.api.publish({"name": "flow", "nodes": {"ask": SAMPLED}}))
    worker = threading.Thread(target=lambda: (execute_batch(), connection.close()))
    worker.start()
    until(lambda: len(model.requests) > 1)
    flows.api.post(f"/runs/{run['id']}/cancel")
    worker.join()
    assert_counts(flows.api.run(run), 1)


@pytest.mark.parametrize("was_stored", [True, False])
def test_a_commit_that_breaks_off_counts_nothing_twice_and_loses_nothing(flows, monkeypatch, was_stored):
    commit_runs, broken = batch.commit_runs, []

    def break_once(commits):
        if broken or not commits[0].meter.unstored():
            return commit_runs(commits)
        broken.append(True)
        if was_stored:
            stored = commits[0].meter.stored
            commit_runs(commits)
            commits[0].meter.stored = stored
        raise OperationalError("The connection was lost.")

    monkeypatch.setattr(batch, "commit_runs", break_once)
    assert_counts(flows.run({"first": ASK, "second": ASK | {"needs": ["first"]}}), 2)
    assert broken


def test_runs_that_share_a_commit_each_have_their_own(flows):
    flows.api.publish({"name": "flow", "nodes": {"ask": ASK}})
    flows.api.post("/flows/flow/runs/bulk", json={"inputs": [{}] * 4})
    execute_batch()
    assert [run["usage"]["cost"] for run in flows.api.get("/runs").json()["items"]] == [0.00028] * 4
    assert sum(UsageTally.objects.values_list("requests", flat=True)) == 4


def test_usage_adds_no_statement_to_a_postgresql_workers_writes(flows):
    flows.api.start(flows.api.publish({"name": "flow", "nodes": {"ask": ASK}}))
    with CaptureQueriesContext(connection) as queries:
        execute_batch()
    (write,) = [each["sql"] for each in queries if "engine_usagetally" in each["sql"]]
    assert ("UPDATE engine_run" in write) == (connection.vendor == "postgresql")


@pytest.mark.parametrize("count", [None, -5, 10**30, float("nan"), float("inf"), "many", [1], True])
def test_a_count_that_cannot_be_right_is_taken_as_zero(flows, model, settings, count):
    settings.TOOLSNODE_LLM_MODEL = ""
    odd = {"model": "small\0\ud800", "usage": count and {"prompt_tokens": count, "completion_tokens": 10}}
    change_replies(model, lambda status, reply: (status, reply | odd))
    run = flows.run({"ask": ASK})
    assert (run["status"], run["usage"]["prompt_tokens"]) == ("succeeded", 0)
    assert run["usage"]["cost"] == (0.0001 if count else 0)


def test_a_reply_without_an_answer_still_counts(flows, model):
    change_replies(model, lambda status, reply: (status, reply | {"choices": []}))
    assert_counts(flows.run({"ask": ASK}), 1)


class Embed(ToolsNode):
    name, effect = "embed", "none"

    def execute(self, input_data, context):
        context.report_usage("small", prompt_tokens=90, completion_tokens=10)
        raise ToolError("No good.", retryable=False)


def test_a_sites_own_tool_can_report_usage(flows, monkeypatch):
    monkeypatch.setitem(registry().tools, "embed", Embed())
    assert_counts(flows.run({"embed": {"tool": "embed"}}), 1)


def test_only_those_who_may_read_all_runs_see_usage(flows, api_as, users, client):
    flows.api.publish({"name": "flow", "nodes": {"ask": ASK | {"review": {"when": "{{ true }}"}}}})
    scoped = InProcessApi(create_token(users["operator"], flows=["flow"]))
    run = flows.settle(scoped.start("flow"))
    assert scoped.run(run)["usage"] is None
    for role, usage in [("viewer", run["usage"]), ("reviewer", None)]:
        assert (
            api_as(role).run(run)["usage"] == api_as(role).get("/runs").json()["items"][0]["usage"] == usage
        )
        client.force_login(users[role])
        assert ("0.00028" in client.get(f"/runs/{run['id']}/").text) == bool(usage)


def test_a_call_in_an_isolated_process_counts(deploy, model):
    model.script = ["Hello"]
    site = deploy(env={"TOOLSNODE_LLM_URL": model.url})
    api = site.api("admin")
    run = api.wait(
        api.start(api.publish({"name": "flow", "nodes": {"ask": ASK | {"review": {"before": True}}}}))
    )
    sql(site, "UPDATE engine_run SET crashes = 2 WHERE id = RUN", run)
    api.decide(api.tasks(run)[0])
    assert api.wait(run, "succeeded")["usage"] == {"prompt_tokens": 90, "completion_tokens": 10, "cost": None}
