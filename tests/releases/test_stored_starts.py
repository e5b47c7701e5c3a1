"""The keys, started files and withdrawn certificates that 0.1.0 stored count after an upgrade."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.waiting import until

AT = "2020-01-01 12:00:00"
FLOW = {
    "name": "old",
    "input_schema": {"type": "object", "properties": {"n": {"type": "integer"}, "d": {"default": 1}}},
    "nodes": {"judge": {"tool": "echo", "review": {"below": 0.5}}},
}
KEYED, CORRUPT, *ROWS = (f"01a2af0768337000800000000000000{n}" for n in range(4))


def store(database):
    def insert(table, **row):
        marks = ", ".join("?" * len(row))
        database.execute(
            f"INSERT INTO {table} ({', '.join(map(json.dumps, row))}) VALUES ({marks})", [*row.values()]
        )

    def run(id, input, key=None):
        ended = {"status": "succeeded", "revision": 1, "crashes": 0, "created_at": AT, "finished_at": AT}
        insert("engine_run", id=id, input=input, idempotency_key=key, flow_id=9, version_id=9, **ended)

    database.executescript((Path(__file__).parent / "0.1.0.sql").read_text(encoding="utf-8"))
    insert("engine_flow", id=9, name="old", current_id=9)
    blank = {"source": "", "note": "", "test": "", "published_at": AT}
    insert("engine_flowversion", id=9, flow_id=9, number=1, definition=json.dumps(FLOW), **blank)
    run(KEYED, '{"n":3,"x":2.0}', "k")
    run(CORRUPT, "{", "corrupt")
    for number, id in enumerate(ROWS):
        run(id, f'{{"n":{number}}}')
    counts = {"revision": 1, "good_rows": 2, "bad_rows": 0, "started_rows": 2, "first_run": ROWS[0]}
    rest = {"flow_id": 9, "version_id": 9, "created_at": AT, "options": "{}", "report": "{}"}
    insert("engine_upload", id="a" * 32, name="old.csv", stage="started", **counts, **rest)
    figures = ["max_error", "spent", "coverage", "labels", "unlabelled", "open", "distinct", "simulated"]
    rest = dict.fromkeys(figures, 0) | {"maker": "", "evidence": "", "fields": "{}", "curve": "[]"}
    times = {"created_at": AT, "withdrawn_at": AT, "last_task": 0}
    insert("review_certificate", flow_id=9, node="judge", threshold=0.5, **times, **rest)
    database.commit()


def test_stored_keys_files_and_withdrawals_count(deploy, tmp_path):
    site = deploy("embedded", seeded=False, start=False)
    site.home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(site.home / "toolsnode.sqlite3")) as database:
        store(database)
    site.tokens["admin"] = site.cli("token", "create", "admin").stdout.strip()
    site.start()
    api = site.api()

    def status(input, key="k"):
        return api.post("/flows/old/runs", json={"input": input, "idempotency_key": key}).status_code

    assert [status({"x": 2, "n": n}) for n in (3, "3", 4)] == [200, 200, 422]
    assert status({}, "corrupt") == 422
    site.cli("prune", "--days", "1")
    assert status({"n": 3, "x": 2.0}) == 409

    (rows := tmp_path / "rows.csv").write_text("n\n0\n1\n")
    assert "already been started" in site.cli("run", "old", "--file", rows, check=False).stderr

    run = api.start("old", {"confidence": 0.9})
    assert [task["reason"] for task in until(lambda: api.tasks(run))] == ["withdrawn"]
