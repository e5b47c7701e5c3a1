"""Calls that still wait, for a thread, a slot or a layer, when their run ends or their worker loses it."""

import asyncio
import threading
import time
from collections import Counter
from contextlib import closing

import psutil
import pytest
from django.db import connection

from engine import Middleware, ToolError, tool
from engine.middleware import concurrency, rate_limit
from engine.models import Run, Step
from engine.runner import batch, execute_batch, pause_guard
from engine.runner.context import RunnerContext
from engine.runtime import wakeups
from engine.tools.catalog import registry
from tests.engine.runner.sites import ENDLESS_LEASE, SHORT_LEASE, sql
from tests.support.waiting import until

THREADS = 2


class Bank:
    """Tools whose calls are noted, and last until `go` is set, and the runs that use them."""

    def __init__(self, api, monkeypatch):
        self.api, self.monkeypatch = api, monkeypatch
        self.paid, self.in_layer = [], []
        self.go, self.refuse = threading.Event(), threading.Event()
        self.context = RunnerContext()
        self._thread = threading.Thread(target=self._execute)
        self.install_pay()
        bank = self

        @tool(effect="none")
        async def fraud_check():
            await _set(self.refuse)
            raise ToolError("Fraud.")

        class Slow(Middleware):
            name = "slow"

            async def __call__(self, node, input_data, context, next_fn):
                bank.in_layer.append(context.node)
                await _set(bank.go)
                return await next_fn(node, input_data, context)

        monkeypatch.setitem(registry().tools, "fraud_check", fraud_check)
        monkeypatch.setitem(registry().layers, "slow", Slow)

    def install_pay(self, effect="once", **options):
        @tool(effect=effect, **options)
        def pay(context):
            self.paid.append(context.node)
            self.go.wait(60)
            return {}

        self.monkeypatch.setitem(registry().tools, "pay", pay)

    def start(self, nodes):
        run = self.api.start(self.api.publish({"name": "flow", "nodes": nodes}))
        self._thread.start()
        return run

    def cancel(self, run_id):
        assert self.api.post(f"/runs/{run_id}/cancel").status_code == 200

    def finish(self):
        self.go.set()
        self._thread.join(60)
        assert not self._thread.is_alive()

    def _execute(self):
        with closing(connection):
            execute_batch(self.context)


async def _set(event):
    while not event.is_set():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


def payments(count=10, **node):
    return {"pay": {"tool": "pay", "map": list(range(count)), "input": {}, **node}}


def marked():
    return sum("once" in (step.notes or {}) for step in Step.objects.all())


@pytest.fixture
def bank(transactional_db, api_as, monkeypatch, settings):
    settings.TOOLSNODE_WORKER_THREADS = THREADS
    bank = Bank(api_as("admin"), monkeypatch)
    yield bank
    bank.refuse.set()
    bank.finish()
    bank.context.close()


@pytest.fixture
def unheard(monkeypatch):
    """The worker hears of no change, as without Redis, and does not look for one either."""
    monkeypatch.setattr(wakeups, "wake", lambda *_: None)
    monkeypatch.setattr(batch, "_CHECK_SECONDS", 3600)


@pytest.mark.parametrize("effect", ["once", "repeatable"])
def test_no_call_that_waits_for_a_thread_begins_after_a_cancel(bank, unheard, effect):
    bank.install_pay(effect)
    run = bank.start(payments())
    until(lambda: len(bank.paid) == THREADS)
    bank.cancel(run["id"])
    bank.finish()
    assert len(bank.paid) == THREADS
    assert bank.api.run(run)["status"] == "cancelled"
    assert (bank.api.tasks(run), marked()) == ([], 0)


@pytest.mark.parametrize(
    ("options", "node", "begun"),
    [({"max_concurrency": 1}, {}, 1), ({}, {"rate_limit": "1/minute"}, 1), ({}, {"middleware": ["slow"]}, 0)],
    ids=["slot", "rate limit", "layer"],
)
def test_no_call_that_waits_in_a_layer_begins_after_a_cancel(
    bank, unheard, monkeypatch, options, node, begun
):
    for layer in (concurrency, rate_limit):
        monkeypatch.setattr(layer, "_LONGEST_WAIT_SECONDS", 100)
    bank.install_pay(**options)
    run = bank.start(payments(2, **node))
    until(lambda: bank.paid or bank.in_layer)
    bank.cancel(run["id"])
    assert marked() == begun
    bank.finish()
    assert (len(bank.paid), bank.api.tasks(run), marked()) == (begun, [], 0)


@pytest.mark.parametrize("cancelled", [True, False])
def test_a_call_that_waits_on_a_blocked_loop_has_not_begun(bank, unheard, monkeypatch, cancelled):
    blocked = threading.Event()

    @tool(effect="none")
    async def block():
        await asyncio.to_thread(until, lambda: bank.in_layer)
        blocked.set()
        bank.go.wait(60)
        return {}

    monkeypatch.setitem(registry().tools, "block", block)
    run = bank.start({"pay": {"tool": "pay", "middleware": ["slow"]}, "block": {"tool": "block"}})
    until(blocked.is_set)
    assert marked() == 0
    if cancelled:
        bank.cancel(run["id"])
    bank.finish()
    assert (bank.paid, bank.api.tasks(run)) == ([] if cancelled else ["pay"], [])


def test_no_waiting_call_begins_after_another_branch_has_failed_the_run(bank):
    run = bank.start(payments() | {"check": {"tool": "fraud_check"}})
    until(lambda: len(bank.paid) == THREADS)
    bank.refuse.set()
    until(lambda: bank.api.run(run)["status"] == "failed")
    bank.finish()
    assert (len(bank.paid), bank.api.tasks(run), marked()) == (THREADS, [], 0)


def test_no_waiting_call_begins_after_its_sub_flow_has_failed(bank):
    bank.api.publish({"name": "inner", "nodes": payments() | {"check": {"tool": "fraud_check"}}})
    run = bank.start({"inner": {"flow": "inner", "fallback": {"output": {"paid": False}}}})
    until(lambda: len(bank.paid) == THREADS)
    bank.refuse.set()
    until(lambda: bank.api.run(run)["status"] == "succeeded")
    bank.finish()
    assert (len(bank.paid), bank.api.tasks(run), marked()) == (THREADS, [], 0)


def test_no_waiting_call_begins_after_its_worker_has_lost_the_run(bank, unheard):
    bank.start(payments())
    until(lambda: len(bank.paid) == THREADS)
    Run.objects.update(lease=7, due_at=time.time() + 3600)
    bank.finish()
    assert (len(bank.paid), marked()) == (THREADS, THREADS)


def test_a_waiting_call_is_not_made_with_an_input_that_a_rerun_has_put_in_question(bank, unheard):
    nodes = {
        "order": {"tool": "echo", "input": {"euros": 900}},
        "total": {"tool": "echo", "review": {"when": "{{ output.euros < 100 }}"}, "needs": ["order"]},
        "pay": {"tool": "pay", "needs": ["total"], "middleware": ["slow"]},
    }
    run = bank.start(nodes)
    until(lambda: bank.in_layer)
    assert bank.api.ask_rerun(run, "order", output={"euros": 9}, confirm_effects=True).status_code == 200
    bank.finish()
    assert bank.paid == []
    assert [task["node"] for task in bank.api.tasks(run)] == ["total"]


@pytest.mark.parametrize("effect", ["once", "none"])
def test_no_waiting_call_begins_once_its_worker_is_stopping(bank, effect):
    bank.install_pay(effect)
    run = bank.start(payments())
    until(lambda: len(bank.paid) == THREADS)
    bank.context.stopping.set()
    bank.finish()
    assert len(bank.paid) == THREADS

    execute_batch()
    assert bank.api.run(run)["status"] == "succeeded"
    assert Counter(bank.paid) == {f"pay[{index}]": 1 for index in range(10)}


def test_a_call_whose_worker_froze_after_storing_its_start_is_not_made_in_a_cancelled_run(
    bank, unheard, monkeypatch
):
    commit_runs, run_ids = batch.commit_runs, []
    monkeypatch.setattr(batch, "PERMIT_SECONDS", 0.1)
    monkeypatch.setattr(pause_guard, "PERMIT_SECONDS", 0.1)

    def commit_and_freeze(commits):
        written = commit_runs(commits)
        if not run_ids:
            run_ids.extend(written)
            bank.cancel(run_ids[0])
            time.sleep(0.1)
        return written

    monkeypatch.setattr(batch, "commit_runs", commit_and_freeze)
    run = bank.start({"pay": {"tool": "pay"}})
    bank.finish()
    assert (bank.paid, bank.api.tasks(run), marked()) == ([], [], 0)
    assert bank.api.run(run)["steps"]["pay"]["status"] == "cancelled"


def test_a_call_that_is_held_up_after_its_start_was_stored_asks_again(bank, unheard, monkeypatch):
    start = bank.context.executor.start
    monkeypatch.setattr(pause_guard, "PERMIT_SECONDS", 0.1)

    def cancel_and_start_late(executions, deliver):
        bank.cancel(executions[0].call.run_id)
        time.sleep(0.1)
        start(executions, deliver)

    monkeypatch.setattr(bank.context.executor, "start", cancel_and_start_late)
    run = bank.start({"pay": {"tool": "pay"}})
    bank.finish()
    assert (bank.paid, bank.api.tasks(run), marked()) == ([], [], 0)


def test_a_call_that_nothing_holds_up_costs_no_commit_of_its_own(bank, monkeypatch):
    commit_runs, commits = batch.commit_runs, []
    monkeypatch.setattr(batch, "commit_runs", lambda each: commits.append(each) or commit_runs(each))
    bank.go.set()
    bank.start({"first": {"tool": "pay"}, "second": {"tool": "pay", "needs": ["first"]}})
    bank.finish()
    assert (bank.paid, len(commits)) == (["first", "second"], 3)


def start_blocking_payments(site, count):
    api = site.api()
    api.publish({"name": "pay", "nodes": {"pay": {"tool": "blocking_once"}}})
    ids = api.post("/flows/pay/runs/bulk", json={"inputs": [{}] * count}).raise_for_status().json()["ids"]
    until(lambda: site.probe.count() == THREADS)
    return ids


def assert_only_calls_made_are_in_doubt(site, ids):
    made = {call["run"] for call in site.probe.calls()}
    assert len(made) == THREADS
    site.env["TOOLSNODE_WORKER_THREADS"] = None
    site.probe.open("go")
    site.start_worker() if site.mode == "cluster" else site.start_server()
    until(lambda: sql(site, "SELECT count(*) FROM engine_run WHERE due_at IS NOT NULL") == [(0,)], timeout=90)
    tasks = site.api().get("/tasks", params={"limit": 1000}).json()["items"]
    assert {(task["run"], task["reason"]) for task in tasks} == {(run, "unknown_outcome") for run in made}
    assert Counter(call["run"] for call in site.probe.calls()) == dict.fromkeys(ids, 1)


def test_after_sigterm_none_begins_and_only_calls_made_are_in_doubt(deploy, mode):
    site = deploy(
        mode, env=ENDLESS_LEASE | {"TOOLSNODE_WORKER_THREADS": THREADS, "TOOLSNODE_GRACE_SECONDS": 1}
    )
    ids, runner = start_blocking_payments(site, 1000), site.runner
    psutil.Process(runner.pid).terminate()
    assert runner.wait() == 0
    assert_only_calls_made_are_in_doubt(site, ids)


def test_after_a_kill_calls_that_waited_for_a_thread_are_not_in_doubt(deploy, mode):
    site = deploy(mode, env=SHORT_LEASE | {"TOOLSNODE_WORKER_THREADS": THREADS})
    ids = start_blocking_payments(site, 50)
    site.runner.kill()
    assert_only_calls_made_are_in_doubt(site, ids)


def test_a_cancel_stops_waiting_calls_while_redis_is_down(deploy):
    site = deploy("cluster", env=ENDLESS_LEASE | {"TOOLSNODE_WORKER_THREADS": THREADS})
    api, nodes = site.api(), {"pay": {"tool": "blocking_once", "map": list(range(100)), "input": {}}}
    run = api.start(api.publish({"name": "pay", "nodes": nodes}))
    until(lambda: site.probe.count() == THREADS)
    site.redis.stop()
    api.post(f"/runs/{run['id']}/cancel").raise_for_status()
    site.probe.open("go")
    until(lambda: sql(site, "SELECT lease FROM engine_run") == [(None,)])
    assert (site.probe.count(), api.tasks(run)) == (THREADS, [])


def test_a_tool_that_declares_no_effect_is_not_called_again_after_sigterm(deploy, mode):
    site = deploy(mode, env=ENDLESS_LEASE | {"TOOLSNODE_GRACE_SECONDS": 0})
    nodes = {"pay": {"tool": "undeclared"}, "fetch": {"tool": "undeclared", "retry": {"attempts": 2}}}
    api = site.api()
    run = api.start(api.publish({"name": "flow", "nodes": nodes}))
    until(lambda: site.probe.count() == 2)
    assert site.runner.stop() == 0
    site.probe.open("go")
    site.start_worker() if mode == "cluster" else site.start_server()
    assert api.wait(run, "waiting")["steps"]["fetch"]["status"] == "succeeded"
    assert [(task["node"], task["reason"]) for task in api.tasks(run)] == [("pay", "unknown_outcome")]
    assert (site.probe.count("pay"), site.probe.count("fetch")) == (1, 2)
