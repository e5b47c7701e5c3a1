"""The runs that a release stored without a subject can be erased, by id or by a later version's subject."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.releases.record import OUTER
from tests.releases.test_stored_data import RECORDINGS
from tests.review.erasure.tables import files_with, tables_with

MARKERS = ("3544790567247868102", "Seen.", "漢字")
"""The input of both recorded runs, and the comment on their decisions."""


def marked(site):
    """The tables that have each marker."""
    if site.mode == "cluster":
        database = psycopg.connect(site.env["DATABASE_URL"])
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    else:
        database = sqlite3.connect(site.home / "toolsnode.sqlite3")
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    with closing(database):
        tables = [name for (name,) in database.execute(listing)]
        return [tables_with(marker, database.cursor(), tables) for marker in MARKERS]


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_nothing_of_them_is_left_while_the_server_goes_on(deploy, mode, recording):
    site = deploy("embedded", seeded=False, start=False)
    site.home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(site.home / "toolsnode.sqlite3")) as database:
        # Many builds of SQLite leave copies of earlier rows in free pages, as the second script does.
        database.executescript(recording.read_text(encoding="utf-8"))
        database.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE copy AS SELECT * FROM engine_run; DROP TABLE copy"
        )
    if mode == "cluster":  # A recording is SQLite's, so it reaches PostgreSQL by a move.
        old, site = site, deploy("cluster", seeded=False, start=False)
        old.cli("migrate")
        site.cli("move", old.home)
    site.tokens["admin"] = site.cli("token", "create", "admin").stdout.strip()
    site.start()
    api = site.api()
    paused, finished = api.get("/runs").json()["items"]
    assert all(marked(site))

    assert json.loads(site.cli("erase", "--run", finished["id"]).stdout)["decisions"] == 2
    api.publish(OUTER + 'subject: "{{ input.z }}"')
    assert json.loads(site.cli("subjects", "outer").stdout)["given_a_subject"] == 1
    refused = site.cli("erase", "--subject", MARKERS[0], check=False)
    assert refused.returncode == 1 and f"{paused['id']}: It has not ended" in refused.stderr
    api.post(f"/runs/{paused['id']}/cancel")
    assert json.loads(site.cli("erase", "--subject", MARKERS[0]).stdout)["runs"] == [paused["id"]]

    assert not any(marked(site))
    assert not any(files_with(marker, site.home.rglob("*")) for marker in MARKERS)
    assert api.wait(api.start("outer", {"z": 1}))["subject"] == "1"
