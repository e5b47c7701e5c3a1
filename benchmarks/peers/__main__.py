"""`python -m benchmarks.peers PEER DSN MODEL_URL` reads workloads' names, and prints the seconds of each.

Each is timed after a warm-up, with every result checked.
"""

import asyncio
import gc
import importlib
import os
import statistics
import sys
import time

import uvloop

from benchmarks.peers import work
from benchmarks.workloads import WORKLOADS

AT_ONCE = {"diamond": 64, "agent": 64, "resume": 1}
"""The runs in flight that suit the peers best. Otherwise, all."""


async def measure(peer, workload, dsn):
    places = asyncio.Semaphore(AT_ONCE.get(workload.flow, workload.runs))
    async with peer.runner(workload.flow, dsn) as run:

        async def one():
            async with places:
                assert await run() == workload.depth

        for count, work.thinking in ((workload.warm_up_runs, 0), (workload.runs, workload.thinking)):
            work.started.clear()
            work.decided.clear()
            began = time.perf_counter()
            await asyncio.gather(*[one() for _ in range(count)])
            seconds = time.perf_counter() - began
    assert len(work.started) == workload.runs * workload.steps
    if workload.thinking:
        return statistics.median(
            after - at for after, at in zip(work.started[2::3], work.decided, strict=True)
        )
    return seconds


def main(name, dsn, model_url):
    work.model_url = model_url
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    peer = importlib.import_module(f"benchmarks.peers.on_{name}")
    print("ready", flush=True)
    for line in sys.stdin:
        gc.collect()  # The last workload's garbage must not slow this one.
        print(uvloop.run(measure(peer, WORKLOADS[line.strip()], dsn)), flush=True)


main(*sys.argv[1:])
