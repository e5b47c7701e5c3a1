"""What each release stored must open in this one. The recordings are never edited."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.releases.record import INPUT

RECORDINGS = sorted(Path(__file__).parent.glob("*.sql"))


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_finished_runs_are_whole_and_paused_ones_go_on(deploy, recording):
    site = deploy("embedded", seeded=False, start=False)
    site.home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(site.home / "toolsnode.sqlite3")) as database:
        database.executescript(recording.read_text(encoding="utf-8"))
    site.tokens["admin"] = site.cli("token", "create", "admin").stdout.strip()
    site.start()
    api = site.api()

    paused, finished = api.get("/runs").json()["items"]
    expected = {"items": [{"n": 1}, {"n": 2}], "paid": INPUT}
    assert (finished["status"], finished["output"]) == ("succeeded", expected)
    assert list(paused["input"].items()) == list(INPUT.items())
    assert [task["decision"]["comment"] for task in api.tasks(status="decided")] == ["Seen.", "Seen."]

    for task in api.tasks(paused):
        api.decide(task)
    assert api.wait(paused, "succeeded")["output"] == expected
    assert [call["key"] for call in site.probe.calls()] == ["sub.pay"]
