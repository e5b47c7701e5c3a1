import json
import sqlite3
from contextlib import closing

import pytest

FLOW = """
name: paused
nodes:
  first: {tool: probe_once}
  ask: {tool: probe, needs: [first], config: {pause: true}}
  last: {tool: probe, needs: [ask]}
"""
AWKWARD = {"z": 10**40 + 1, "a": 'NUL \x00, tab \t, line \n, \\N, "é😀"', "float": 0.1 + 0.2}
EVERY_ROW = """
import json
from django.apps import apps
print(json.dumps({
    model._meta.db_table: sorted(
        repr([bytes(value) if isinstance(value, memoryview) else value for value in row])
        for row in model._base_manager.values_list()
    )
    for model in apps.get_models(include_auto_created=True) if model._meta.managed
}))
"""


def every_row(site):
    return json.loads(site.cli("shell", "-v0", "-c", EVERY_ROW).stdout)


@pytest.fixture
def cluster(deploy):
    return deploy("cluster", seeded=False, start=False)


def test_a_paused_run_moves_to_postgresql_and_finishes_there(deploy, cluster):
    old = deploy()
    api = old.api("admin")
    flow = api.publish(FLOW)
    done, paused = (api.wait(api.start(flow, AWKWARD)) for _ in range(2))
    api.decide(api.tasks(done)[0], comment="Fine \x00")
    api.wait(done, "succeeded")
    session = old.cookies("viewer")
    assert "Stop the embedded server first" in cluster.cli("move", old.home, check=False).stderr
    old.server.stop()
    examples = old.folder / "examples.csv"
    examples.write_text("text,label\n" + "".join(f"good {n},yes\nbad {n},no\n" for n in range(10)))
    old.cli("examples", "import", "moods", examples)
    before = every_row(old)

    cluster.env["TOOLSNODE_SECRET_KEY"] = (old.home / "secret_key").read_text()
    counts = json.loads(cluster.cli("move", old.home).stdout)
    assert counts == {table: len(rows) for table, rows in before.items()}
    assert every_row(cluster) == before == every_row(old)
    again = cluster.cli("move", old.home, check=False)
    assert (again.returncode, "is not empty" in again.stderr) == (1, True)

    cluster.tokens = old.tokens
    cluster.start()
    api = cluster.api("admin")
    assert api.run(paused) == paused
    assert api.get(f"{cluster.url}/runs/", headers={"Cookie": f"sessionid={session['sessionid']}"}).is_success
    api.decide(api.tasks(paused)[0])
    assert json.dumps(api.wait(paused, "succeeded")["output"]["last"]) == json.dumps(AWKWARD)
    assert [cluster.probe.count(step) for step in ("first", "ask", "last")] == [0, 0, 1]
    # New rows take ids after the old ones.
    assert api.tasks(api.wait(api.start(api.publish(FLOW.replace("paused", "other")))))


def test_a_move_that_cannot_be_made_says_why_and_can_be_tried_again(deploy, cluster):
    old = deploy(start=False)

    def refusal(site, home):
        result = site.cli("move", home, check=False)
        assert (result.returncode, result.stdout, "Traceback" in result.stderr) == (1, "", False)
        return result.stderr

    def change(sql, *values):
        with closing(sqlite3.connect(old.home / "toolsnode.sqlite3")) as database, database:
            database.execute(sql, values)

    assert "Set DATABASE_URL" in refusal(old, old.home)
    assert "There is no" in refusal(cluster, old.folder)
    change("UPDATE django_migrations SET app = 'future' WHERE app = 'sessions'")
    assert "newer version" in refusal(cluster, old.home)
    change("UPDATE django_migrations SET app = 'sessions' WHERE app = 'future'")
    change("UPDATE toolsnode_site_token SET label = ?", "x" * 101)
    assert "refused a row of toolsnode_site_token" in refusal(cluster, old.home)
    change("UPDATE toolsnode_site_token SET label = ''")
    assert "users must sign in again" in cluster.cli("move", old.home).stderr
