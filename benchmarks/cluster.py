"""ToolsNode as shipped, on throwaway servers: cluster mode, default settings, fsync on."""

import json
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg

from benchmarks.workloads import START
from tests.support.deployment import Deployment
from tests.support.services import Postgres, Redis


@contextmanager
def cluster(workers=1, **env):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(fsync=True))
        with psycopg.connect(postgres.url, autocommit=True) as admin:
            admin.execute("ALTER SYSTEM SET track_commit_timestamp = on")
        postgres.restart()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = stack.enter_context(closing(Cluster(folder)))
        site.postgres, site.redis = postgres, stack.enter_context(Redis())
        site.env.update(
            DATABASE_URL=postgres.create_database("toolsnode"),
            REDIS_URL=site.redis.url,
            TOOLSNODE_SECRET_KEY="only-for-benchmarks",
            TOOLSNODE_TOOLS="benchmarks.tools",
            **env,
        )
        site.cli("migrate")
        site.cli("shell", "-c", "from tests.support.accounts import seed; seed('tokens.json')")
        site.tokens = json.loads((folder / "tokens.json").read_text())
        site.db = stack.enter_context(psycopg.connect(site.env["DATABASE_URL"], autocommit=True))
        site.start(workers)
        yield site


class Cluster(Deployment):
    db: psycopg.Connection

    def start_bulk(self, flow, runs):
        answer = self.api().post(f"/flows/{flow}/runs/bulk", json={"inputs": [START] * runs})
        assert answer.status_code == 201, answer.text
        return answer.json()["ids"]

    def time_runs(self, flow, runs, depth):
        """The seconds from a bulk start to the commit of the last run's end. Results are checked."""
        began = time.time()
        ids = self.start_bulk(flow, runs)
        ended = self.await_end(ids)
        self.check_depths(ids, depth)
        return ended - began

    def check_depths(self, ids, depth):
        results = self.db.execute(
            "SELECT output::json->'depth' FROM engine_run WHERE id = ANY(%s::uuid[])", [ids]
        )
        assert results.fetchall() == [(depth,)] * len(ids)

    def await_end(self, ids):
        self.api().wait(ids[-1], timeout=600)
        sql = """SELECT bool_and(status NOT IN ('queued', 'running')),
            extract(epoch FROM max(pg_xact_commit_timestamp(xmin)))::float
            FROM engine_run WHERE id = ANY(%s::uuid[])"""
        while not (state := self.db.execute(sql, [ids]).fetchone())[0]:
            time.sleep(0.25)
        return state[1]
