"""A worker and the web process stay small, however many steps or runs have a large document.

BOUNDS_SCALE=10 makes each case ten times as large, and takes about ten times as long.
"""

import os
import time

from benchmarks import flows
from benchmarks.bounds import Figure, case

SCALE = float(os.environ.get("BOUNDS_SCALE", "1"))
QUESTIONS, RUNS = int(1000 * SCALE), int(200 * SCALE)
DOCUMENT = "A document of one mebibyte, near enough. " * 25_600
_SECONDS = int(600 * max(SCALE, 1))


def _reading(depth, **keys):
    node = flows.hop(depth, seconds=0.05, **keys)
    return node | {"input": node["input"] | {"document": "{{ input.document }}"}}


@case(seconds=_SECONDS)
def map_of_questions(site):
    """Each question is answered, and then waits for review. One is decided, and the run is cancelled."""
    api = site.api()
    api.publish(
        flows.flow("questions", {"ask": _reading("item", map="{{ input.questions }}", review={"when": True})})
    )
    run = api.start("questions", {"questions": list(range(QUESTIONS)), "document": DOCUMENT})["id"]
    _await(site, "status = 'waiting'", 1)
    tasks = [task for (task,) in site.db.execute("SELECT id FROM review_task")]
    assert len(tasks) == QUESTIONS
    assert api.decide(tasks[-1])["input"]["document"] == DOCUMENT
    _await(site, "status = 'waiting'", 1)
    assert api.post(f"/runs/{run}/cancel").status_code == 200
    yield from _memory(site)


@case(seconds=_SECONDS)
def many_runs(site):
    """The runs are all due when the worker starts, and each has a step that reads its document."""
    api = site.api()
    api.publish(flows.flow("read", {"read": _reading("input.depth")}))
    site.runner.freeze()
    for _ in range(RUNS // 20):
        inputs = [{"depth": 0, "document": DOCUMENT}] * 20
        assert api.post("/flows/read/runs/bulk", json={"inputs": inputs}).status_code == 201
    site.runner.thaw()
    _await(site, "status = 'succeeded' AND output::json->>'depth' = '1'", RUNS)
    yield from _memory(site)


def _await(site, condition, runs):
    while site.db.execute(f"SELECT count(*) FROM engine_run WHERE {condition}").fetchone()[0] < runs:
        assert not site.caps.killed, site.caps.killed
        time.sleep(0.2)


def _memory(site):
    yield Figure("the worker's memory", site.caps.peak_megabytes(site.runner), "MB", at_most=500)
    yield Figure("the web process's memory", site.caps.peak_megabytes(site.server), "MB", at_most=500)
