"""Expressions that take too long, one at a time or added up, must not hold up other runs.

Delays are given in the processor time that the workers spent meanwhile, as an expression's limit is. So a
busy machine does not change them.
"""

import time

from benchmarks import flows
from benchmarks.bounds import Figure, case
from benchmarks.bounds._caps import family

IDS = {"ids": list(range(100_000)), "seen": list(range(100_000, 200_000))}


def warm_up(site):
    site.api().publish(flows.diamond())
    site.time_runs("diamond", 1, 3)


def worked(site):
    workers = [each for each in site.processes if each is not site.server]
    return sum(sum(member.cpu_times()[:2]) for each in workers for member in family(each))


def slowest_of_other_runs(site):
    delays = []
    for _ in range(3):
        began = worked(site)
        site.time_runs("diamond", 1, 3)
        delays.append(worked(site) - began)
    return max(delays)


def seconds_to_cancel(site, run):
    """Until the worker has let go of the run."""
    began = worked(site)
    site.api().post(f"/runs/{run['id']}/cancel").raise_for_status()
    while site.db.execute("SELECT lease FROM engine_run WHERE id = %s", [run["id"]]).fetchone()[0]:
        time.sleep(0.02)
    return worked(site) - began


@case(seconds=150)
def endless_filter(site):
    api = site.api()
    warm_up(site)
    fresh = {"tool": "echo", "input": {"ids": "{{ input.ids | reject('in', input.seen) | list }}"}}
    api.publish(flows.flow("fresh", {"fresh": fresh}))
    run = api.start("fresh", IDS)
    began = worked(site)
    error = api.wait(run, "failed")["error"]
    assert "took over 1 s" in error["message"], error["message"]
    yield Figure("the run fails after", worked(site) - began, "s", at_most=3)

    runs = [api.start("fresh", IDS) for _ in range(20)]
    yield Figure("beside 20 such runs, another flow's takes", slowest_of_other_runs(site), "s", at_most=3)
    yield Figure("a cancel of the last takes", seconds_to_cancel(site, runs[-1]), "s", at_most=3)
    assert api.run(runs[-1])["status"] == "cancelled"


@case(workers=2, seconds=150, TOOLSNODE_LEASE_SECONDS=2)
def slow_conditions(site):
    api = site.api()
    warm_up(site)
    node = {"tool": "echo", "map": "{{ range(2500) }}", "when": "{{ item in input.seen }}"}
    api.publish({"name": "search", "nodes": {"each": node}})
    seen, began = {"seen": list(range(100_000, 250_000))}, time.monotonic()
    run = api.start("search", seen)
    time.sleep(0.5)
    yield Figure("meanwhile, another flow's run takes", slowest_of_other_runs(site), "s", at_most=1)
    crashes, sql = 0, "SELECT status, crashes FROM engine_run WHERE id = %s"
    while (row := site.db.execute(sql, [run["id"]]).fetchone())[0] in ("queued", "running"):
        crashes = max(crashes, row[1])
        time.sleep(0.1)
    assert row[0] == "succeeded", row
    yield Figure("the 2,500 conditions outlast the lease of 2 s", time.monotonic() - began, "s", at_least=2)
    yield Figure("leases lost", crashes, at_most=0)

    run = api.start("search", seen)
    time.sleep(1)
    yield Figure("a cancel among the conditions takes", seconds_to_cancel(site, run), "s", at_most=1)
