"""Servers that answer, and yet take no writes."""

import psycopg
import pytest
import redis
from django.db import connection

from tests.support.waiting import until


def failing(site):
    checks = site.api().get(f"{site.url}/readyz").json()
    return [name for name, passed in checks.items() if not passed]


def test_a_cluster_says_when_it_cannot_write_and_recovers_by_itself(deploy):
    site = deploy("cluster")
    api, database = site.api("admin"), site.env["DATABASE_URL"].rpartition("/")[2]
    flow = api.publish({"name": "plain", "nodes": {"pay": {"tool": "probe_once"}}})
    held = api.publish({"name": "held", "nodes": {"pay": {"tool": "probe_once", "config": {"gate": "go"}}}})
    in_flight = api.start(held)
    until(site.probe.count)

    with psycopg.connect(site.postgres.url, autocommit=True) as server:
        # A session keeps this setting for life, as one with a demoted server stays read-only.
        server.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
        server.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [database]
        )
        until(lambda: failing(site) == ["database"])
        assert api.post(f"/flows/{flow}/runs", json={"input": {}}).status_code == 503
        site.probe.open("go")
        until(lambda: "read-only transaction" in site.runner.output)
        server.execute(f"ALTER DATABASE {database} RESET default_transaction_read_only")
    until(lambda: failing(site) == [])
    api.wait(in_flight, "succeeded")

    with redis.Redis.from_url(site.redis.url) as server:
        server.config_set("maxmemory", 1)
        assert failing(site) == ["redis"]
        run = api.start(flow)
        server.config_set("maxmemory", 0)
    assert failing(site) == []
    api.wait(run, "succeeded")
    assert site.probe.count() == 2


@pytest.mark.skipif(connection.vendor != "sqlite", reason="test_monitoring.py fills PostgreSQL")
def test_a_full_sqlite_database_is_not_ready(client, transactional_db):
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA max_page_count = 1")  # It stops at the present size.
    try:
        until(lambda: client.get("/readyz").status_code == 503)
        assert client.get("/readyz").json() == {
            "status": "unavailable",
            "database": False,
            "migrations": True,
        }
    finally:
        connection.close()
    assert client.get("/readyz").status_code == 200
