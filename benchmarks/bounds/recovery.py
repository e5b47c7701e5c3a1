"""What an earlier load left behind must not slow later work: a rate limit's line, and the marks of faults."""

import os
import threading
import time

from benchmarks import flows
from benchmarks.bounds import Figure, case
from engine import tool
from tests.support.waiting import until

TOOLS = f"benchmarks.tools,{__name__}"


@tool(effect="none")
async def whereabouts(block: float = 0):
    time.sleep(block)  # noqa: ASYNC251
    return {"process": os.getpid(), "thread": threading.get_native_id()}


@case()
def rate_limit_line(site):
    api = site.api()
    node = flows.hop("0", map="{{ range(input.count) }}", concurrency=1000, rate_limit="1/2 seconds")
    api.publish({"name": "limited", "nodes": {"each": node}})
    big = api.start("limited", {"count": 1000})
    waiting = "SELECT count(*) FROM engine_step WHERE wake_at IS NOT NULL"
    until(lambda: site.db.execute(waiting).fetchone()[0] > 980)
    api.post(f"/runs/{big['id']}/cancel").raise_for_status()
    began = time.monotonic()
    for run in [api.start("limited", {"count": 1}) for _ in range(3)]:
        api.wait(run, "succeeded", timeout=40)
    what = "after a cancel of 1,000 steps, three more at one in 2 s take"
    yield Figure(what, time.monotonic() - began, "s", at_most=12)


@case(workers=0, TOOLSNODE_TOOLS=TOOLS)
def lost_leases(site):
    api = site.api()
    nodes = {f"n{n}": {"tool": "whereabouts", "input": {}, "needs": [f"n{n - 1}"][:n]} for n in range(50)}
    run = api.start(api.publish({"name": "chain", "nodes": nodes}))
    site.db.execute("UPDATE engine_run SET crashes = 2")
    site.start_worker()
    steps = api.wait(run, "succeeded", timeout=60)["steps"]
    worker = api.wait(api.start("chain"), "succeeded")["steps"]["n0"]["output"]["process"]
    isolated = sum(step["output"]["process"] != worker for step in steps.values())
    yield Figure("of 50 steps after two lost leases, those isolated", isolated, at_least=1, at_most=1)


@case(TOOLSNODE_TOOLS=TOOLS)
def blocked_once(site):
    api = site.api()
    node = {"tool": "whereabouts", "map": "{{ range(input.count) }}", "input": {"block": "{{ input.block }}"}}
    api.publish(flows.flow("calls", {"each": node}))

    def threads(count, block=0):
        run = api.wait(api.start("calls", {"count": count, "block": block}), "succeeded")
        return len({each["thread"] for each in run["output"]["items"]})

    threads(1, block=1)
    yield Figure("after a tool has blocked once, the loops of its next 50 calls", threads(50), at_least=2)
    time.sleep(1)
    yield Figure("and of the 50 after those", threads(50), at_most=1)
