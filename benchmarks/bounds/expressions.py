"""Expressions that take too long, one at a time or added up, must not hold up other runs."""

import time

from benchmarks import flows
from benchmarks.bounds import Figure, case


@case()
def endless_filter(site):
    api = site.api()
    api.publish(flows.diamond())
    site.time_runs("diamond", 1, 3)
    fresh = {"tool": "echo", "input": {"ids": "{{ input.ids | reject('in', input.seen) | list }}"}}
    api.publish(flows.flow("fresh", {"fresh": fresh}))
    run = api.start("fresh", {"ids": list(range(100_000)), "seen": list(range(100_000, 200_000))})
    began = time.monotonic()
    yield Figure("another flow's run", site.time_runs("diamond", 1, 3), "s", at_most=3)
    error = api.wait(run, "failed")["error"]
    assert "took over 1 s" in error["message"], error
    yield Figure("the run fails after", time.monotonic() - began, "s", at_most=4)
