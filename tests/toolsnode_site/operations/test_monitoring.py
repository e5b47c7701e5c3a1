import secrets
import subprocess

import httpx
import psycopg
from django.db.migrations.recorder import MigrationRecorder

from tests.support.waiting import until


def test_a_database_that_is_behind_is_not_ready(client, db):
    assert client.get("/readyz").status_code == 200
    MigrationRecorder.Migration.objects.filter(app="sessions").delete()
    response = client.get("/readyz")
    assert (response.status_code, response.json()["migrations"]) == (503, False)


def test_a_cluster_with_https_passes_djangos_deployment_checks(deploy):
    env = {"TOOLSNODE_HTTPS": "on", "TOOLSNODE_SECRET_KEY": secrets.token_urlsafe(50)}
    site = deploy("cluster", start=False, env=env)
    assert "no issues" in site.cli("check", "--deploy", "--fail-level", "WARNING").stdout


def test_gauges_and_readiness_follow_a_cluster(deploy):
    site = deploy("cluster", own_postgres=True)
    api = site.api("admin")
    api.wait(api.start(api.publish("{name: ask, nodes: {ask: {tool: probe, config: {pause: true}}}}")))
    lines = set(api.get(f"{site.url}/metrics").text.splitlines())
    assert {'toolsnode_runs{status="waiting"} 1.0', 'toolsnode_open_tasks{queue="default"} 1.0'} <= lines
    assert "toolsnode_workers 1.0" in lines

    def failing(path="/readyz"):
        response = httpx.get(site.url + path, headers={"Host": "by-address"}, trust_env=False, timeout=60)
        names = [name for name, passed in response.json().items() if not passed]
        assert response.status_code == (503 if names else 200)
        return names

    assert failing() == []
    site.redis.stop()
    assert failing() == ["redis"]
    assert "toolsnode_runs" in api.get(f"{site.url}/metrics").text
    site.redis.start()
    site.postgres.stop()
    assert (failing(), failing("/healthz")) == (["database", "migrations"], [])
    site.postgres.start()
    until(lambda: failing() == [])

    def fill_disk():
        """No file may grow for the sessions that are open."""
        with psycopg.connect(site.postgres.url) as server:
            sessions = "pg_stat_activity WHERE backend_type = 'client backend' AND datname != 'postgres'"
            for (pid,) in server.execute(f"SELECT pid FROM {sessions}"):
                subprocess.run(["prlimit", f"--pid={pid}", "--fsize=0"], **site.postgres.unprivileged())
        return failing()

    site.runner.kill()  # A write to the log that fails would stop PostgreSQL.
    until(lambda: fill_disk() == ["database"])
    assert "could not extend file" in site.server.output
