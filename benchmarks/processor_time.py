"""The processor time that a step costs each part of a cluster, by how its runs arrive.

The runs are diamonds of four steps that do nothing, so all of the time is ToolsNode's own. A run's start is
shared among its steps. Reading results is left out.
"""

import argparse
import asyncio
import statistics
import time

import psutil
import uvloop

from benchmarks import over_http
from benchmarks.cluster import cluster
from benchmarks.flows import FLOWS
from benchmarks.workloads import CONNECTIONS, WORKLOADS

DIAMOND = WORKLOADS["diamond"]
APART_SECONDS = 0.02
"""Longer than a run takes, so that no two runs share a query."""


def in_bulk(site, runs):
    return site.start_bulk("diamond", runs)


def together(site, runs):
    async def start():
        async with over_http.ToolsNode(site).connect(CONNECTIONS) as client:
            return await asyncio.gather(*[over_http.start(client, "diamond") for _ in range(runs)])

    return uvloop.run(start())


def apart(site, runs):
    async def start():
        ids = []
        async with over_http.ToolsNode(site).connect(1) as client:
            for _ in range(runs):
                ids.append(await over_http.start(client, "diamond"))
                await asyncio.sleep(APART_SECONDS)
        return ids

    return uvloop.run(start())


ARRIVALS = {
    "In bulk": (in_bulk, 5000),
    f"One request a run, {CONNECTIONS} connections": (together, 3000),
    "One run at a time": (apart, 200),
}


def seconds_used(process):
    """By the process and all its descendants, those that have ended included."""
    root = psutil.Process(process.pid)
    total = 0.0
    for each in (root, *root.children(recursive=True)):
        try:
            total += sum(each.cpu_times()[:4])
        except psutil.NoSuchProcess:
            return seconds_used(process)
    return total


def cost_of_a_step(site, parts, arrive, runs):
    before = [seconds_used(each) for each in parts]
    ids = sorted(arrive(site, runs))
    site.await_end(ids)
    used = [seconds_used(each) - earlier for each, earlier in zip(parts, before, strict=True)]
    site.check_depths(ids, DIAMOND.depth)
    return [seconds / (runs * DIAMOND.steps) for seconds in used]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with cluster() as site:
        site.api().publish(FLOWS["diamond"])
        site.await_end(sorted(together(site, 200)))
        time.sleep(1)
        parts = {
            "Worker": site.runner,
            "Web process": site.server,
            "PostgreSQL": site.postgres.process,
            "Redis": site.redis.process,
        }
        print(f"| Runs arrive | {' | '.join(parts)} |\n{'| --- ' * (len(parts) + 1)}|")
        for name, (arrive, runs) in ARRIVALS.items():
            costs = [cost_of_a_step(site, parts.values(), arrive, runs) for _ in range(rounds)]
            cells = [f"{statistics.median(each) * 1e6:,.0f} µs" for each in zip(*costs, strict=True)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
