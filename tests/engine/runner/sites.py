"""What the fault tests share."""

import sqlite3
from contextlib import closing

import psycopg

from tests.support.waiting import until

TOOLS = {"TOOLSNODE_TOOLS": "tests.support.tools,tests.engine.runner.tools"}
SHORT_LEASE = TOOLS | {"TOOLSNODE_LEASE_SECONDS": 2}
ENDLESS_LEASE = TOOLS | {"TOOLSNODE_LEASE_SECONDS": 3600}
"""For tests in which nothing may depend on a lease running out."""


def gated(tool="probe", gate="go", **node):
    return {"tool": tool, "config": {"gate": gate}, **node}


def start(site, name, nodes, input=None):
    api = site.api()
    return api.start(api.publish({"name": name, "nodes": nodes}), input)


def called(site, run, *steps, times=1):
    until(lambda: all(site.probe.count(step, run=run["id"]) >= times for step in steps), f"calls of {steps}")


def sql(site, statement, run=None):
    """Goes behind the product's back. `RUN` in the statement is the run's id."""
    statement = statement.replace("RUN", f"'{run['id'].replace('-', '')}'") if run else statement
    if site.mode == "cluster":
        connection = psycopg.connect(site.env["DATABASE_URL"], autocommit=True)
    else:
        connection = sqlite3.connect(site.home / "toolsnode.sqlite3", isolation_level=None, timeout=30)
    with closing(connection):
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
