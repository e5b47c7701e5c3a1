"""Prints the seconds that one workload takes on one peer, after a warm-up, with every result checked."""

import asyncio
import importlib
import os
import statistics
import sys
import time

import uvloop

from benchmarks.peers import work
from benchmarks.workloads import WORKLOADS

AT_ONCE = {"diamond": 64, "resume": 1}
"""The runs in flight that suit the peers best. Otherwise, all."""


async def measure(peer, name, dsn):
    workload = WORKLOADS[name]
    places = asyncio.Semaphore(AT_ONCE.get(name, workload.runs))
    async with importlib.import_module(f"benchmarks.peers.on_{peer}").runner(name, dsn) as run:

        async def one():
            async with places:
                assert await run() == workload.depth

        for count in (min(workload.runs, 20), workload.runs):
            work.started.clear()
            work.decided.clear()
            began = time.perf_counter()
            await asyncio.gather(*[one() for _ in range(count)])
            seconds = time.perf_counter() - began
    assert len(work.started) == workload.runs * workload.steps
    if name == "resume":
        return statistics.median(
            after - at for after, at in zip(work.started[2::3], work.decided, strict=True)
        )
    return seconds


os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
print(uvloop.run(measure(*sys.argv[1:])))
