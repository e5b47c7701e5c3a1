"""One decision, with the resume after it, costs about the same in a map of any size."""

import random
import time
from contextlib import suppress

import psutil

from benchmarks import flows
from benchmarks.bounds import Figure, case
from benchmarks.bounds._caps import family

SIZES = (100, 1000, 10_000)
DECISIONS = 60
_ITEMS = {"map": "{{ input.rows }}", "input": {"depth": "{{ item.depth }}"}}


@case()
def paused_run(site):
    """Each item is a step that waits for review."""
    yield from _compare(site, {"ask": {**_ITEMS, "tool": "hop", "review": {"when": True}}})


@case()
def leased_run(site):
    """Each item is a sub-flow with a deadline. A slow branch keeps the run in the worker's memory."""
    review = {"when": True, "deadline": 3600, "on_deadline": "reject"}
    item = {"check": flows.hop("input.depth", review=review), "after": flows.hop("check.depth")}
    site.api().publish(flows.flow("item", item))
    nodes = {"slow": flows.hop("0", 3600), "ask": {**_ITEMS, "flow": "item"}}
    yield from _compare(site, nodes)


def _compare(site, nodes):
    api, rng = site.api(), random.Random(0)
    api.publish(flows.flow("many", nodes))
    runs = {size: api.start("many", {"rows": [{"depth": n} for n in range(size)]})["id"] for size in SIZES}
    _await(site, "SELECT count(*) = %s FROM review_task", [sum(SIZES)])
    tasks = {}
    for size, run in runs.items():
        rows = site.db.execute("SELECT id, step FROM review_task WHERE run_id = %s", [run]).fetchall()
        tasks[size] = rng.sample(rows, DECISIONS)
    spent = dict.fromkeys(SIZES, 0.0)
    for part in range(6):  # The sizes take turns, so that a busy moment does not fall on one of them.
        for size, run in runs.items():
            before = _processor_seconds(site)
            for task, step in tasks[size][part::6]:
                api.decide(task)
                _await_resume(site, run, step.partition(".")[0])
            if part:  # The first turn warms the caches.
                spent[size] += (_processor_seconds(site) - before) / (DECISIONS * 5 / 6)
    for size in SIZES:
        yield Figure(f"a decision among {size:,}", spent[size] * 1000, "processor ms")
    yield Figure("the largest, against the smallest", spent[SIZES[-1]] / spent[SIZES[0]], "times", at_most=2)


def _await_resume(site, run, item):
    sql = """SELECT step.status = 'succeeded' AND (run.status = 'waiting' OR run.status = 'running'
            AND EXISTS (SELECT FROM engine_step WHERE run_id = run.id AND name = 'slow'))
        FROM engine_run AS run JOIN engine_step AS step ON run_id = run.id WHERE run.id = %s AND name = %s"""
    _await(site, sql, [run, item], seconds=0.01)


def _await(site, sql, parameters, seconds=0.2):
    while not site.db.execute(sql, parameters).fetchone()[0]:
        time.sleep(seconds)


def _processor_seconds(site):
    """Of the web process, the worker and PostgreSQL, without the connection that this benchmark polls on."""
    own = psutil.Process(site.db.info.backend_pid)
    database = [each for each in own.parent().children() if each != own]
    total = 0.0
    for process in (*family(site.server), *family(site.runner), *database):
        with suppress(psutil.NoSuchProcess):  # One of PostgreSQL's, such as a vacuum, may end at any moment.
            for thread in process.threads():  # This count is in nanoseconds, and `cpu_times` in hundredths.
                with suppress(OSError), open(f"/proc/{process.pid}/task/{thread.id}/schedstat") as counts:
                    total += int(counts.read().split()[0]) / 1e9
    return total
