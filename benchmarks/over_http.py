"""Times the engines whose runs arrive over HTTP, with one client and by one rule.

A run is timed until the client holds its result, which both engines give out only once it is committed.
An engine has `connect`, `results`, `pause`, `decide` and `resumed`, as `ToolsNode` has here.
"""

import asyncio
import statistics
import time

import uvloop

from benchmarks.client import connect
from benchmarks.workloads import CONNECTIONS, START, THINKING_SECONDS


def time_runs(engine, flow, runs, depth):
    """The seconds from the first request, of one for each run, to the last result. Results are checked."""

    async def measure():
        async with engine.connect(min(runs, CONNECTIONS)) as client:
            began = time.perf_counter()
            results = await engine.results(client, flow, runs)
            seconds = time.perf_counter() - began
        assert [result["depth"] for result in results] == [depth] * runs
        return seconds

    return uvloop.run(measure())


def time_resume(engine, runs, thinking=THINKING_SECONDS):
    """The median seconds from sending a decision to the start of the next step."""

    async def measure():
        delays = []
        async with engine.connect(1) as client:
            for _ in range(runs):
                paused = await engine.pause(client)
                await asyncio.sleep(thinking)
                decided = time.time()
                await engine.decide(client, paused)
                # Asking for the result at once would take the processor from the step that is being timed.
                await asyncio.sleep(THINKING_SECONDS / 2)
                result = await engine.resumed(client, paused)
                assert result["depth"] == 3 and result["began"] > decided
                delays.append(result["began"] - decided)
        return statistics.median(delays)

    return uvloop.run(measure())


class ToolsNode:
    def __init__(self, site):
        self._site = site

    def connect(self, connections):
        headers = {"Authorization": f"Bearer {self._site.tokens['admin']}"}
        return connect(self._site.port, connections=connections, headers=headers)

    async def results(self, client, flow, runs):
        """A start is answered before its run ends, so the results take further requests, which count."""
        started = await asyncio.gather(*[start(client, flow) for _ in range(runs)])
        unfinished, outputs = set(started), []
        while unfinished:
            found = [await _wait(client, max(unfinished))]
            if len(unfinished) > 1:
                found = await _newest(client, flow, down_to=min(unfinished))
            for run in found:
                if run["id"] in unfinished and run["status"] not in ("queued", "running"):
                    assert run["status"] == "succeeded", run
                    unfinished.remove(run["id"])
                    outputs.append(run["output"])
        return outputs

    async def pause(self, client):
        run = await _wait(client, await start(client, "resume"))
        (task,) = (await client.get(f"/api/v1/tasks?status=open&run={run['id']}"))["items"]
        return run["id"], task["id"]

    async def decide(self, client, paused):
        await client.post(f"/api/v1/tasks/{paused[1]}/decision", {"action": "accept"})

    async def resumed(self, client, paused):
        return (await _wait(client, paused[0]))["output"]


async def start(client, flow):
    return (await client.post(f"/api/v1/flows/{flow}/runs", {"input": START}))["id"]


async def _wait(client, run_id):
    return await client.get(f"/api/v1/runs/{run_id}?wait=600")


async def _newest(client, flow, down_to):
    found, cursor = [], ""
    while not found or found[-1]["id"] > down_to:
        page = await client.get(f"/api/v1/runs?flow={flow}&limit=500&cursor={cursor}")
        found += page["items"]
        cursor = page["next"]
    return found
