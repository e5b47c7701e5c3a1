"""Processes that die or freeze, and rows that are damaged."""

import sqlite3
from contextlib import closing

from tests.engine.runner.sites import SHORT_LEASE, called, gated, sql, start
from tests.support.processes import free_port
from tests.support.waiting import until


def test_a_kill_repeats_a_repeatable_step_and_puts_a_once_step_to_a_person(deploy, mode):
    site = deploy(mode, env=SHORT_LEASE)
    api, probe = site.api(), site.probe
    nodes = {
        "done": {"tool": "probe_once"},
        "save": gated("probe_repeatable", needs=["done"]),
        "pay": gated("probe_once", needs=["done"], retry={"attempts": 3}),
        "after": {"tool": "probe", "needs": ["save", "pay"]},
    }
    run = start(site, "order", nodes)
    called(site, run, "save", "pay")
    site.runner.kill()
    probe.open("go")
    site.runner.start()
    called(site, run, "save", times=2)
    until(lambda: site.server.output.count(site.url) == (2 if mode == "embedded" else 1))

    assert api.wait(run)["status"] == "waiting"
    (task,) = api.tasks(run)
    assert (task["node"], task["reason"]) == ("pay", "unknown_outcome")
    api.decide(task, "edit", output={"paid": True})
    assert api.wait(run, "succeeded")["output"] == {"after": {"paid": True}}
    assert [probe.count(step) for step in nodes] == [1, 2, 1, 1]
    first, second = probe.calls("save")
    assert first["idempotency_key"] == second["idempotency_key"]
    assert first["pid"] != second["pid"]


def test_the_sweep_finishes_a_run_whose_wake_up_was_lost(deploy, mode):
    site = deploy(mode)
    assert site.api().wait(start(site, "plain", {"work": {"tool": "probe"}}))["status"] == "succeeded"
    if mode == "cluster":
        site.redis.flush()
    die_at_the_wake_up = (
        "import os; from engine import transitions; from engine.runtime import wakeups; "
        "from engine.actors import SYSTEM; "
        "wakeups.wake = lambda: os._exit(9); "
        "transitions.start_run('plain', {'orphan': True}, user=SYSTEM)"
    )
    assert site.cli("shell", "-c", die_at_the_wake_up, check=False).returncode == 9
    orphan = site.api().get("/runs").json()["items"][0]
    assert site.api().wait(orphan)["output"] == {"work": {"orphan": True}}


def freeze_between_writes(site, process):
    """A process that freezes while it writes to SQLite keeps every other from writing."""
    for _ in range(20):
        process.freeze()
        if site.mode == "cluster":
            return
        with closing(sqlite3.connect(site.home / "toolsnode.sqlite3", timeout=0.5)) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError:
                process.thaw()


def test_a_worker_that_wakes_after_its_lease_has_passed_on_writes_nothing(deploy, mode):
    site = deploy(mode, env=SHORT_LEASE, start=False)
    # In embedded mode, the worker that freezes is a second server.
    sleeper = site.start_worker() if mode == "cluster" else site.spawn("serve", "--port", free_port())
    if mode == "cluster":
        site.start_server()
    else:
        sleeper.wait_until(lambda: "ToolsNode is at" in sleeper.output)
    nodes = "{work: {tool: unruly}, after: {tool: probe, needs: [work]}}"
    (site.folder / "flow.yaml").write_text(f"name: slow\nnodes: {nodes}")
    start_it = (
        "from pathlib import Path; from engine import transitions; "
        "from engine.flows import versions as flows; "
        "from engine.actors import SYSTEM; "
        "flows.publish_flow(Path('flow.yaml').read_text(), user=SYSTEM); "
        "transitions.start_run('slow', {'gate': 'go'}, user=SYSTEM)"
    )
    site.cli("shell", "-c", start_it)
    (first,) = until(lambda: site.probe.calls("work"))
    freeze_between_writes(site, sleeper)
    site.probe.open("go")
    site.start_worker() if mode == "cluster" else site.start_server()
    finished = site.api().wait(first["run"])
    assert finished["output"]["after"]["pid"] != first["pid"]

    sleeper.thaw()
    assert sleeper.stop() == 0  # It has then tried to store its result.
    assert site.api().run(first["run"]) == finished
    assert (site.probe.count("work"), site.probe.count("after")) == (2, 1)


def test_a_step_may_take_longer_than_its_lease(deploy, mode):
    site = deploy(mode, env=SHORT_LEASE, workers=2)
    run = start(site, "slow", {"work": {"tool": "probe_once", "config": {"sleep": 5}}})
    assert site.api().wait(run)["status"] == "succeeded"
    assert site.probe.count() == 1
    assert sql(site, "SELECT crashes FROM engine_run") == [(0,)]


DAMAGE = [
    "UPDATE engine_step SET status = 'nonsense' WHERE run_id = RUN",
    "UPDATE engine_step SET notes = '{cut' WHERE run_id = RUN",
    "UPDATE engine_step SET output = '{cut' WHERE run_id = RUN AND name = 'first'",
    "UPDATE engine_run SET input = '{cut' WHERE id = RUN",
    "UPDATE engine_step SET input = '{cut', status = 'pending' WHERE run_id = RUN AND name = 'first'",
    "UPDATE engine_run SET pins = '{cut' WHERE id = RUN",
]


def test_a_corrupt_run_fails_visibly_and_the_others_go_on(deploy, mode):
    site = deploy(mode)
    api = site.api()
    nodes = {
        "first": {"tool": "probe"},
        "ask": {"tool": "probe", "needs": ["first"], "config": {"pause": 1}},
        "last": {"tool": "probe", "needs": ["ask"], "input": {"a": "{{ first.n }}", "b": "{{ input.n }}"}},
    }
    runs = [start(site, "plain", nodes, {"n": n}) for n in range(len(DAMAGE) + 2)]
    for run in runs:
        api.wait(run, "waiting")
    for run, damage in zip(runs[1:], DAMAGE, strict=False):
        sql(site, damage, run)
    sql(site, "UPDATE engine_step SET status = 'succeeded', output = '{}' WHERE status = 'waiting'")
    sql(site, "UPDATE engine_run SET status = 'queued', due_at = 1")
    until(lambda: sql(site, "SELECT count(*) FROM engine_run WHERE due_at IS NOT NULL") == [(0,)])

    listed = {run["id"]: run for run in api.get("/runs").raise_for_status().json()["items"]}
    assert [listed[run["id"]]["status"] for run in runs] == [
        "succeeded",
        *["failed"] * len(DAMAGE),
        "succeeded",
    ]
    for run in runs[1:-1]:
        assert api.run(run)["error"]["kind"] == "corrupt"
        assert api.tasks(run) == []
