"""Faults at the very moment of a commit, which no signal can be aimed at."""

import itertools
import time
from contextlib import closing

import pytest
from django.db import (
    DatabaseError,
    IntegrityError,
    InternalError,
    OperationalError,
    ProgrammingError,
    connection,
)

from engine.models import Run, Step
from engine.runner import batch, execute_batch, pause_guard
from engine.runner.context import RunnerContext
from engine.sql.reads import fetch
from engine.transitions import locked_run

NODES = {
    "first": {"tool": "probe"},
    "pay": {"tool": "probe_once", "needs": ["first"]},
    "ask": {"tool": "probe", "needs": ["pay"], "config": {"pause": 1}},
    "last": {"tool": "probe_once", "needs": ["ask"]},
}


# InternalError is what PostgreSQL raises when it has ended an idle transaction, or become a standby.
@pytest.mark.parametrize("error", [OperationalError, InternalError, ProgrammingError])
@pytest.mark.parametrize("lands", [True, False])
def test_each_step_is_called_once_whichever_commits_seem_to_fail(
    transactional_db, api_as, probe, monkeypatch, lands, error
):
    api, commit_runs, turns, failures = api_as("admin"), batch.commit_runs, itertools.count(), []

    def every_other_commit_fails(commits):
        if next(turns) % 2:
            return commit_runs(commits)
        if lands:
            commit_runs(commits)
        failures.append(commits)
        raise error("the connection is lost")

    monkeypatch.setattr(batch, "commit_runs", every_other_commit_fails)
    run = api.start(api.publish({"name": "flow", "nodes": NODES}), {"n": 1})
    execute_batch()
    (task,) = api.tasks(run)
    assert task["node"] == "ask"
    api.decide(task)
    execute_batch()

    assert api.run(run)["output"] == {"last": {"n": 1}}
    assert [probe.count(step) for step in NODES] == [1, 1, 1, 1]
    assert len(failures) >= 3


def test_a_run_whose_write_is_refused_is_tried_again_and_holds_up_no_other(
    transactional_db, api_as, probe, monkeypatch
):
    api, commit_runs = api_as("admin"), batch.commit_runs
    flow = api.publish({"name": "flow", "nodes": {"pay": {"tool": "probe_once"}}})
    refused, other = api.start(flow), api.start(flow)

    def refuse_one_until_the_other_ends(commits):
        if refused["id"] in [each.record.id for each in commits] and api.run(other)["status"] != "succeeded":
            raise IntegrityError("a constraint is violated")
        return commit_runs(commits)

    monkeypatch.setattr(batch, "commit_runs", refuse_one_until_the_other_ends)
    execute_batch()
    assert ([api.run(run)["status"] for run in (refused, other)], probe.count()) == (["succeeded"] * 2, 2)


def test_a_database_error_while_scheduling_fails_no_run(transactional_db, api_as, probe, monkeypatch):
    api, advance = api_as("admin"), batch.LeasedRun.advance

    def fail_once(*arguments, **options):
        monkeypatch.setattr(batch.LeasedRun, "advance", advance)
        raise DatabaseError("a read failed")

    monkeypatch.setattr(batch.LeasedRun, "advance", fail_once)
    run = api.start(api.publish({"name": "flow", "nodes": {"pay": {"tool": "probe_once"}}}))
    execute_batch()
    assert api.run(run)["status"] == "succeeded"


def test_a_once_call_is_not_begun_by_a_worker_that_froze_and_lost_its_run(
    transactional_db, api_as, probe, monkeypatch
):
    api, commit_runs = api_as("admin"), batch.commit_runs
    monkeypatch.setattr(batch, "PERMIT_SECONDS", 0.1)
    monkeypatch.setattr(pause_guard, "PERMIT_SECONDS", 0.1)

    def commit_and_freeze(commits):
        monkeypatch.setattr(batch, "commit_runs", commit_runs)
        written = commit_runs(commits)
        Run.objects.update(due_at=1)
        with closing(RunnerContext()) as another_worker:
            execute_batch(another_worker)
        time.sleep(0.1)
        return written

    monkeypatch.setattr(batch, "commit_runs", commit_and_freeze)
    run = api.start(api.publish({"name": "flow", "nodes": {"pay": {"tool": "probe_once"}}}))
    execute_batch()
    assert [task["reason"] for task in api.tasks(run)] == ["unknown_outcome"]
    assert probe.count() == 0


# The start of a `once` call is stored too, so its commit has two steps. One step alone has its own statement.
@pytest.mark.parametrize("tool", ["probe_once", "probe"])
def test_a_worker_that_loses_its_lease_on_the_way_to_a_commit_is_refused(
    transactional_db, api_as, probe, monkeypatch, tool
):
    api, commit_runs, seen = api_as("admin"), batch.commit_runs, {}

    def freeze_and_commit(commits):
        if not probe.count("first"):
            return commit_runs(commits)
        monkeypatch.setattr(batch, "commit_runs", commit_runs)
        Run.objects.update(due_at=1)
        with closing(RunnerContext()) as another_worker:
            execute_batch(another_worker)
        seen["finished"], seen["written"] = api.run(run), commit_runs(commits)
        return seen["written"]

    monkeypatch.setattr(batch, "commit_runs", freeze_and_commit)
    nodes = {"first": NODES["first"], "pay": NODES["pay"] | {"tool": tool}}
    run = api.start(api.publish({"name": "flow", "nodes": nodes}))
    execute_batch()
    assert (seen["finished"]["status"], seen["written"]) == ("succeeded", set())
    assert api.run(run) == seen["finished"]
    assert (probe.count("first"), probe.count("pay")) == (2, 1)


@pytest.mark.parametrize("change", [{"lease": 7}, {"lease": None}, {"revision": 99}])
def test_one_step_alone_is_fenced_by_the_lease_and_by_the_revision(
    transactional_db, api_as, probe, monkeypatch, change
):
    api, commit_runs, seen = api_as("admin"), batch.commit_runs, []

    def overtaken(commits):
        monkeypatch.setattr(batch, "commit_runs", commit_runs)
        Run.objects.update(due_at=1, **change)
        seen.append((len(commits[0].tree.changed), commit_runs(commits), Step.objects.count()))
        return seen[0][1]

    monkeypatch.setattr(batch, "commit_runs", overtaken)
    nodes = {"first": NODES["first"], "next": {"tool": "probe", "needs": ["first"]}}
    run = api.start(api.publish({"name": "flow", "nodes": nodes}))
    execute_batch()
    execute_batch()
    assert seen == [(1, set(), 0)]
    assert api.run(run)["status"] == "succeeded"


def test_a_process_that_freezes_while_deciding_keeps_the_run_for_one_lease(
    transactional_db, api_as, settings
):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite cannot end another process's transaction")
    api, limit = api_as("admin"), "SHOW idle_in_transaction_session_timeout"
    settings.TOOLSNODE_LEASE_SECONDS = 7
    with locked_run(api.start(api.publish({"name": "flow", "nodes": NODES}))["id"]):
        assert fetch(limit, []) == [("7s",)]
    assert fetch(limit, []) == [("0",)]
