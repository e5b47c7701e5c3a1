import json

import psycopg

from tests.support.waiting import until

SCHEMA = {"type": "object", "properties": {"code": {"type": "string"}, "n": {"type": "number"}}}


def test_rows_are_printed_in_order_and_bad_ones_stop_all_unless_skipped(deploy, tmp_path):
    site = deploy("embedded", start=False)
    nodes = {"a": {"tool": "probe", "review": {"when": "{{ input.n == 2 }}"}}}
    (tmp_path / "f.json").write_text(json.dumps({"name": "f", "input_schema": SCHEMA, "nodes": nodes}))
    site.cli("flow", "import", tmp_path / "f.json")
    (rows := tmp_path / "rows.csv").write_text("Réf;N\nNA;1.000\nragged\n00123;2\n", "cp1252")
    command = ["run", "f", "--file", rows, "--encoding", "cp1252", "--column", "code=Réf", "--wait"]

    refused = site.cli(*command, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    for words in ("line 2: n: '1.000' could be", "--decimal", "line 3: The header has 2", "--skip-bad-rows"):
        assert words in refused.stderr

    done = site.cli(*command, "--decimal", ",", "--skip-bad-rows")
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(run["line"], run["status"], run["input"]) for run in runs] == [
        (2, "succeeded", {"code": "NA", "n": 1000}),
        (4, "waiting", {"code": "00123", "n": 2}),
    ]
    assert "Header line: 1. Separator: Semicolon." in done.stderr
    assert "2/2" in done.stderr and "Skipping 1 of 3 rows" in done.stderr
    assert site.probe.count("a") == 2

    rows.write_text("code,n\nAcme,3\nTotal,4\n")
    assert "--read-totals" in site.cli("run", "f", "--file", rows, check=False).stderr
    done = site.cli("run", "f", "--file", rows, "--read-totals", "--wait")
    assert [json.loads(line)["input"]["code"] for line in done.stdout.splitlines()] == ["Acme", "Total"]


def test_a_command_killed_while_starting_loses_and_doubles_no_row(deploy, tmp_path):
    site = deploy("cluster", start=False)
    (tmp_path / "f.json").write_text(json.dumps({"name": "f", "nodes": {"a": {"tool": "echo"}}}))
    site.cli("flow", "import", tmp_path / "f.json")
    (rows := tmp_path / "rows.csv").write_text("\n".join(["n", *map(str, range(2500))]))
    with psycopg.connect(site.env["DATABASE_URL"], autocommit=True) as database:
        # The second block's transaction stops here, with its runs inserted.
        database.execute("""
            CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END';
            CREATE TRIGGER hold BEFORE UPDATE ON engine_upload FOR EACH ROW
                WHEN (NEW.started_rows > 1000) EXECUTE FUNCTION hold();
            SELECT pg_advisory_lock(7)""")
        command = site.spawn("run", "f", "--file", rows)
        held = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"
        command.wait_until(lambda: database.execute(held).fetchone())
        command.kill()
        database.execute("SELECT pg_advisory_unlock(7)")
        assert database.execute("SELECT count(*) FROM engine_run").fetchone() == (1000,)

        site.start_worker()
        until(lambda: database.execute("SELECT 1 FROM engine_upload WHERE stage = 'started'").fetchone())
        inputs = database.execute("SELECT input::json->>'n' FROM engine_run ORDER BY id").fetchall()
    assert inputs == [(str(n),) for n in range(2500)]
