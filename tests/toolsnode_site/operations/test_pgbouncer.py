import psycopg
import pytest
from django.db import connection

from engine.sql.reads import fetch
from tests.support.services import PgBouncer

NODES = {"first": {"tool": "probe"}, "ask": {"tool": "probe", "needs": ["first"], "config": {"pause": 1}}}
NODES["pay"] = {"tool": "probe_once", "needs": ["ask"]}
READ_IN_CHUNKS = """
from engine.models import Run
runs = Run.objects.values_list("created_at", flat=True)
print(len(list(runs.iterator(1))), runs.first().timestamp())"""


def connect_through(site, bouncer):
    database = site.env["DATABASE_URL"].rpartition("/")[2]
    site.env["DATABASE_URL"] = bouncer.url_at(bouncer.port, database)
    return database


def test_a_cluster_works_through_pgbouncer_in_transaction_mode(deploy):
    site = deploy("cluster", start=False)
    with (
        psycopg.connect(site.env["DATABASE_URL"], autocommit=True) as direct,
        PgBouncer(site.postgres) as bouncer,
    ):
        direct.execute(f"ALTER DATABASE {connect_through(site, bouncer)} SET timezone = 'Asia/Tokyo'")
        assert [each.wait() for each in [site.spawn("migrate"), site.spawn("migrate")]] == [0, 0]
        locks = "pg_locks JOIN pg_database ON database = oid WHERE datname = current_database()"
        assert direct.execute(f"SELECT FROM {locks} AND locktype = 'advisory'").rowcount == 0

        site.start()
        api = site.api("admin")
        flow = api.publish({"name": "pooled", "nodes": NODES})
        for n in range(6):  # One at a time, since only a lone run's statements are prepared.
            run = api.wait(api.start(flow, {"n": n}), "waiting")
            api.decide(*api.tasks(run))
            assert api.wait(run, "succeeded")["output"] == {"pay": {"n": n}}
        assert site.probe.count("pay") == 6
        assert api.get(f"{site.url}/readyz").status_code == 200
        (first,) = direct.execute("SELECT min(created_at) FROM engine_run").fetchone()
        assert site.cli("shell", "-v0", "-c", READ_IN_CHUNKS).stdout == f"6 {first.timestamp()}\n"
        assert "prepared statement" not in site.runner.output + site.server.output


def test_pgbouncer_in_statement_mode_is_refused_with_its_reason(deploy):
    site = deploy("cluster", start=False)
    with PgBouncer(site.postgres, "statement") as bouncer:
        connect_through(site, bouncer)
        result = site.cli("token", "list", check=False)
    assert result.returncode == 1 and "not allowed in statement pooling mode" in result.stderr


@pytest.mark.skipif(connection.vendor != "postgresql", reason="only PostgreSQL prepares statements")
def test_a_direct_connection_still_prepares_statements(db):
    fetch("SELECT 'prepared here'", [], prepare=True)
    assert ("SELECT 'prepared here'",) in fetch("SELECT statement FROM pg_prepared_statements", [])
