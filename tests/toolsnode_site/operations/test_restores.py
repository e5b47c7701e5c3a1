"""A restored database has forgotten what its runs did after the backup."""

import json
import shutil
import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
from django.utils import timezone

from engine.actors import SYSTEM
from tests.support.waiting import until
from tests.toolsnode_site.operations.test_manual import follow

PAY = """
name: pay
nodes:
  ask: {tool: probe, config: {pause: true}}
  pay: {tool: probe_once, needs: [ask]}
"""
LATER = """
name: later
nodes:
  wait: {tool: probe, config: {gate: go}}
  pay: {tool: probe_once, needs: [wait]}
"""


def restore(site):
    """From the backup that docs/deployment.md takes, in the way that it says."""
    site.kill_all()
    if site.mode == "cluster":
        site.env["DATABASE_URL"] = site.postgres.create_database(f"restored_{uuid.uuid4().hex}")
        follow(site, "pg_restore")
    else:
        site.env["TOOLSNODE_HOME"] = shutil.copytree(site.folder / "backup", site.folder / "restored")


def restored(site):
    return json.loads(site.cli("restore", "status").stdout)["restored"]


def test_once_steps_ask_after_a_restore_and_are_released_together(deploy, mode):
    site = deploy(mode, env={"TOOLSNODE_LEASE_SECONDS": 2})
    api = site.api("admin")
    flow = api.publish(LATER)
    paid, *others = runs = [api.start(flow) for _ in range(3)]
    until(lambda: site.probe.count("wait") == 3)
    follow(site, "pg_dump" if mode == "cluster" else "sqlite3")
    site.probe.open("go")
    for run in runs:
        api.wait(run, "succeeded")

    restore(site)
    site.start()
    for run in runs:
        assert api.wait(run)["steps"]["pay"]["error"]["kind"] == "restored"
        assert [task["reason"] for task in api.tasks(run)] == ["unknown_outcome"]
    assert site.probe.count("pay") == 3
    assert api.wait(api.start(flow))["status"] == "succeeded", "A new run asks nobody."

    api.decide(api.tasks(paid)[0], "edit", output={"paid": True})
    api.wait(paid, "succeeded")
    assert json.loads(site.cli("restore", "release", "--as", "operator").stdout) == {"released": 2}
    for run in others:
        api.wait(run, "succeeded")
    assert [site.probe.count("pay", run=run["id"]) for run in runs] == [1, 2, 2]


def test_a_restart_or_a_vacuum_is_no_restore_but_one_can_be_declared(deploy, mode):
    site = deploy(mode)
    api = site.api("admin")
    api.wait(api.start(api.publish(PAY)))
    site.kill_all()
    site.cli("shell", "-c", "from django.db import connection; connection.cursor().execute('VACUUM')")
    site.cli("migrate")
    assert restored(site) == 0
    site.cli("restore", "declare")
    assert restored(site) == 1


@pytest.mark.parametrize("how", ["over the file", "the whole folder"])
def test_other_ways_of_restoring_a_home_are_noticed(deploy, how):
    site = deploy(start=False)
    (site.folder / "pay.yaml").write_text(PAY)
    site.cli("flow", "import", "pay.yaml")
    site.cli("run", "pay", "--input", "{}")
    database, backup = site.home / "toolsnode.sqlite3", site.folder / "backup.sqlite3"
    if how == "over the file":
        with closing(sqlite3.connect(database)) as source:
            source.execute("VACUUM INTO ?", [str(backup)])
        database.write_bytes(backup.read_bytes())
    else:
        site.env["TOOLSNODE_HOME"] = shutil.copytree(site.home, site.folder / "copy")
    assert restored(site) == 1


def test_a_moved_home_refuses_to_serve_and_a_move_is_no_restore(deploy):
    old, cluster = deploy(start=False), deploy("cluster", seeded=False, start=False)
    (old.folder / "pay.yaml").write_text(PAY)
    old.cli("flow", "import", "pay.yaml")
    old.cli("run", "pay", "--input", "{}")
    cluster.cli("move", old.home)
    assert restored(cluster) == 0
    for command in (["serve", "--port", old.port], ["run", "pay", "--input", "{}", "--wait"]):
        refused = old.cli(*command, check=False)
        assert (refused.returncode, "was moved to a cluster" in refused.stderr) == (1, True)
    assert old.probe.count() == 0

    second = deploy("cluster", seeded=False, start=False)
    second.cli("move", old.home)
    assert restored(second) == 1, "The first cluster may have executed the run."
    old.cli("restore", "declare")
    assert restored(old) == 1


class Copy:
    """The product in this process."""

    def __init__(self, api):
        self.api = api

    def settle(self, run):
        from engine.runner import execute_batch

        execute_batch()
        return self.api.run(run)

    def restore(self):
        from engine.restores.detection import notice_restore
        from engine.sql.database_identity import store_identity

        store_identity("another database")
        notice_restore()


@pytest.fixture
def copy(transactional_db, api_as, probe):
    return Copy(api_as("admin"))


def test_releasing_on_the_pages_leaves_reviews_standing_and_is_logged(copy, client, users, probe):
    from engine.models import AuditEntry

    api = copy.api
    flow = api.publish(PAY)
    reviewed, unreviewed = (copy.settle(api.start(flow)) for _ in range(2))
    queued = api.start(api.publish("{name: quick, nodes: {pay: {tool: probe_once}}}"))
    client.force_login(users["operator"])
    assert "was restored" not in client.get("/runs/").text
    copy.restore()
    assert api.get("/restore").json() == {"restored": 3}
    for page in ("/", "/runs/"):
        assert "/runs/restored/" in client.get(page).text
    assert "Release 3 runs" in client.get("/runs/restored/").text

    page = client.post("/runs/restored/", follow=True).text
    assert "Released 1 run." in page and "the answer may have come after the backup" in page
    api.decide(api.tasks(reviewed)[0])
    assert copy.settle(reviewed)["steps"]["pay"]["error"]["kind"] == "restored"
    result = api.post("/restore/release").json()
    assert (result["released"], list(result["refused"])) == (1, [unreviewed["id"]])
    statuses = [copy.settle(run)["status"] for run in (reviewed, unreviewed, queued)]
    assert (statuses, probe.count("pay")) == (["succeeded", "waiting", "succeeded"], 2)
    api.post(f"/runs/{unreviewed['id']}/cancel")
    assert "was restored" not in client.get("/runs/").text
    logged = AuditEntry.objects.filter(event__in=["database.restored", "run.released"]).order_by("id")
    assert [(each.event, each.actor) for each in logged] == [
        ("database.restored", ""),
        *[("run.released", name) for name in ("operator", "admin")],
    ]


def test_no_deadline_accepts_in_a_restored_run(copy, probe):
    from engine.models import Run, Step

    review = "{before: true, deadline: 500, on_deadline: accept}"
    flow = copy.api.publish(f"{{name: late, nodes: {{pay: {{tool: probe_once, review: {review}}}}}}}")
    run = copy.settle(copy.api.start(flow))
    copy.restore()
    Step.objects.update(wake_at=1)
    Run.objects.update(due_at=1)
    copy.settle(run)
    assert [task["reason"] for task in copy.api.tasks(run)] == ["approval"]


def test_a_run_that_had_failed_asks_when_it_is_retried(copy, probe):
    api = copy.api
    failed = copy.settle(api.start(api.publish(PAY.replace("pause: true", "fail: 1"))))
    copy.restore()
    api.post("/restore/release")
    assert api.post("/runs/retry", json={"ids": [failed["id"]]}).json()["retried"] == [failed["id"]]
    assert (copy.settle(failed)["steps"]["pay"]["error"]["kind"], probe.count("pay")) == ("restored", 0)


def test_a_schedule_that_may_have_fired_since_the_backup_asks_first(copy, users, probe):
    from engine.models import Flow, Schedule
    from engine.triggers.schedules import fire_due

    copy.api.publish("{name: salaries, nodes: {pay: {tool: probe_once}}}")
    missed = timezone.now() - timedelta(hours=1)
    Schedule.objects.create(
        name="yearly", flow=Flow.objects.get(), user=users["admin"], cron="0 0 1 1 *", next_at=missed
    )
    copy.restore()
    fire_due()
    (run,) = copy.api.get("/runs").json()["items"]
    assert (copy.settle(run)["status"], probe.count("pay")) == ("waiting", 0)


def test_the_rows_that_a_file_had_yet_to_start_ask_first(copy, probe, tmp_path):
    from engine.tabular import Options
    from engine.uploads.starting import start_block
    from toolsnode_site.management.file_runs import checked_upload

    copy.api.publish("{name: salaries, nodes: {pay: {tool: probe_once}}}")
    (tmp_path / "rows.jsonl").write_text('{"n": 1}\n{"n": 2}\n')
    upload = checked_upload("salaries", tmp_path / "rows.jsonl", Options(), skip_bad_rows=False, user=SYSTEM)
    copy.restore()
    start_block(upload.id)
    runs = copy.api.get("/runs").json()["items"]
    assert ([copy.settle(run)["status"] for run in runs], probe.count("pay")) == (["waiting"] * 2, 0)


def test_a_promoted_replica_is_noticed_by_a_role_that_is_no_superuser(deploy):
    site = deploy("cluster", own_postgres=True, start=False)
    (site.folder / "pay.yaml").write_text(PAY)
    site.cli("flow", "import", "pay.yaml")
    site.cli("run", "pay", "--input", "{}")
    owner = site.env["DATABASE_URL"]
    with psycopg.connect(owner, autocommit=True) as database:
        database.execute("CREATE ROLE plain LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
        database.execute("CHECKPOINT")  # A crash sets back the sequences of a database fresh from a template.
    site.env["DATABASE_URL"] = owner.replace("postgres@", "plain@")
    site.postgres.stop()
    site.postgres.start()
    assert restored(site) == 0, "Recovering from a crash forgets nothing."

    site.postgres.stop()
    (site.postgres.folder / "data/standby.signal").touch()
    site.postgres.start()
    with psycopg.connect(owner, autocommit=True) as database:
        database.execute("SELECT pg_promote()")
    assert restored(site) == 1
