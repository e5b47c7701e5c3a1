"""DBOS Transact as a library in this process, with nothing but PostgreSQL behind it."""

import asyncio
import time
from contextlib import asynccontextmanager

from dbos import DBOS

from benchmarks.peers import work
from benchmarks.workloads import ARMS, HOPS, IO_SECONDS, WIDTH

hop, hop_now = DBOS.step()(work.hop), DBOS.step()(work.hop_now)
asked = asyncio.Event()


@DBOS.workflow()
async def fork(width, seconds):
    depth = await hop(0, seconds)
    return await hop(max(await asyncio.gather(*[hop(depth, seconds) for _ in range(width)])), seconds)


@DBOS.workflow()
def chain():
    """Synchronous steps are its faster kind."""
    depth = 0
    for _ in range(HOPS):
        depth = hop_now(depth)
    return depth


@DBOS.workflow()
async def arm(depth, durations):
    for seconds in durations:
        depth = await hop(depth, seconds)
    return depth


@DBOS.workflow()
async def skew():
    """A workflow's steps must start in a fixed order, so each branch is a workflow of its own."""
    depth = await hop(0)
    arms = [await DBOS.start_workflow_async(arm, depth, durations) for durations in ARMS]
    return await hop(max([await each.get_result() for each in arms]))


@DBOS.workflow()
async def reviewed():
    depth = await hop(0)
    asked.set()
    assert await DBOS.recv_async(timeout_seconds=60)
    return await hop(work.hop_now(depth))


async def resume():
    global asked
    asked = asyncio.Event()  # An event serves only one loop, and each workload has its own.
    workflow = await DBOS.start_workflow_async(reviewed)
    await asked.wait()
    await asyncio.sleep(work.thinking)
    work.decided.append(time.perf_counter())
    await DBOS.send_async(workflow.workflow_id, True)
    return await workflow.get_result()


RUNS = {
    "diamond": lambda: fork(2, 0),
    "io": lambda: fork(2, IO_SECONDS),
    "fanout": lambda: fork(WIDTH, 0),
    "chain": lambda: asyncio.to_thread(chain),
    "skew": skew,
    "resume": resume,
}


@asynccontextmanager
async def runner(workload, dsn):
    tuned = (
        {"sys_db_pool_size": 8}
        if workload == "resume"
        else {"sys_db_pool_size": 20, "max_executor_threads": 16}
    )
    quiet = {"enable_otlp": False, "log_level": "ERROR", "db_engine_kwargs": {"pool_pre_ping": False}}
    DBOS(config={"name": "benchmark", "system_database_url": dsn, **quiet, **tuned})
    DBOS.launch()
    try:
        yield RUNS[workload]
    finally:
        DBOS.destroy()
