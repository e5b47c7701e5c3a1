"""The tasks that 0.1.0 stored are found by their values after an upgrade."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.waiting import until


def test_stored_tasks_are_found_by_their_runs_input(deploy):
    site = deploy("embedded", seeded=False, start=False)
    site.home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(site.home / "toolsnode.sqlite3")) as database:
        database.executescript((Path(__file__).parent / "0.1.0.sql").read_text(encoding="utf-8"))
    site.tokens["admin"] = site.cli("token", "create", "admin").stdout.strip()
    site.start()
    api = site.api()

    until(lambda: len(api.tasks(q="漢字", status="decided")) == 2)
    assert [task["node"] for task in api.tasks(q="漢字")] == ["each[1]", "sub.pay"]
    assert api.tasks(q="content") == []
