"""Runs must go on while Redis is down, and while the hosts' clocks differ."""

import time

from benchmarks import flows, over_http
from benchmarks.bounds import Figure, case

_HOUR = 3600


@case(seconds=180)
def without_redis(site):
    api = site.api()
    api.publish(flows.diamond())
    api.publish(flows.resume())
    site.time_runs("diamond", 1, 3)
    site.redis.stop()
    try:
        slowest = max(site.time_runs("diamond", 1, 3) for _ in range(3))
        yield Figure("without Redis, a run takes", slowest, "s", at_most=1)
        resumed = over_http.time_resume(over_http.ToolsNode(site), 3)
        yield Figure("a decision reaches the next step in", resumed, "s", at_most=0.5)
        began = time.monotonic()
        yield Figure("a stopped worker's exit status", site.runner.stop(), at_least=0, at_most=0)
        yield Figure("it stops in", time.monotonic() - began, "s", at_most=8)
        site.start_worker()
        site.time_runs("diamond", 1, 3)
        yield Figure("on a new worker, 500 runs take", site.time_runs("diamond", 500, 3), "s", at_most=5)
    finally:
        site.redis.start()
    time.sleep(2)
    resumed = over_http.time_resume(over_http.ToolsNode(site), 9)
    yield Figure("with Redis back, a decision reaches the next step in", resumed, "s", at_most=0.05)


@case(
    workers=0,
    seconds=180,
    TOOLSNODE_TOOLS="benchmarks.tools,tests.support.wrong_clock",
    TOOLSNODE_LEASE_SECONDS=3,
)
def wrong_clocks(site):
    api = site.api()
    api.publish(flows.diamond())
    api.publish(flows.flow("slow", {"work": flows.hop("input.depth", 15)}))
    site.env["TEST_CLOCK_ERROR"] = -_HOUR
    site.start_worker()
    site.time_runs("diamond", 1, 3)
    ids = site.start_bulk("slow", 100)
    site.env["TEST_CLOCK_ERROR"] = _HOUR
    site.start_worker()
    site.await_end(ids)
    site.check_depths(ids, 1)
    # A worker's clock shows in the time at which its calls began.
    sql = """SELECT max(attempts), count(*) FILTER (WHERE (output::json->>'began')::float < started_at - 60)
        FROM engine_step WHERE name = 'work'"""
    attempts, stayed = site.db.execute(sql).fetchone()
    yield Figure(
        "of 100 runs of five lease periods, those kept by a worker an hour behind", stayed, at_least=100
    )
    yield Figure("the most attempts of a step", attempts, at_most=1)
    site.workers[0].stop()
    yield Figure("on the worker an hour ahead, a run takes", site.time_runs("diamond", 1, 3), "s", at_most=1)
