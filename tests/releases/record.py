"""Records what this release stores, for later ones to open: `python -m tests.releases.record NAME`."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.deployment import Deployment

INNER = """
name: inner
nodes:
  pay: {tool: probe_once, review: {before: true}}
"""
OUTER = """
name: outer
nodes:
  first: {tool: probe}
  each: {tool: probe, map: [1, 2], input: {n: "{{ item }}"}, review: {when: "{{ output.n == 2 }}"}}
  sub: {flow: inner, needs: [first]}
output: {items: "{{ each.items }}", paid: "{{ sub.pay }}"}
"""
INPUT = {"z": 3544790567247868102, "a": "NUL \0 and 漢字"}


def record(target):
    with tempfile.TemporaryDirectory() as folder, closing(Deployment(Path(folder))) as site:
        site.cli("user", "add", "admin", "--role", "admin", "--password-stdin", stdin="only-for-tests")
        site.tokens["admin"] = site.cli("token", "create", "admin").stdout.strip()
        site.start()
        api = site.api()
        api.publish(INNER)
        api.publish(OUTER)
        finished, _paused = (api.wait(api.start("outer", INPUT)) for _ in range(2))
        for task in api.tasks(finished):
            api.decide(task, comment="Seen.")
        api.wait(finished, "succeeded")
        site.server.stop()
        with closing(sqlite3.connect(site.home / "toolsnode.sqlite3")) as database:
            target.write_text("\n".join(database.iterdump()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record(Path(__file__).with_name(f"{sys.argv[1]}.sql"))
