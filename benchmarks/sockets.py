"""How soon a change reaches 200 open pages, and what a burst sends them: `python -m benchmarks.sockets`."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack

from websockets.asyncio.client import connect

from benchmarks import flows
from benchmarks.cluster import START, cluster

SOCKETS, CHANGES = 200, 20


async def open_pages(site, stack, paths, session=None):
    cookies = "; ".join(f"{name}={value}" for name, value in (session or site.cookies("operator")).items())
    options = {"origin": site.url, "additional_headers": {"Cookie": cookies}, "proxy": None, "max_size": None}
    pages = [await stack.enter_async_context(connect(f"ws{site.url[4:]}{path}", **options)) for path in paths]
    await asyncio.gather(*(page.recv() for page in pages))
    return pages


async def arrival(page, text):
    while text not in await page.recv():
        pass
    return time.perf_counter()


async def delays(site, own_runs):
    """From sending a rerun with a new output, until each page that shows the run has been sent it."""
    api = site.api()
    ids = site.start_bulk("diamond", SOCKETS if own_runs else 1)
    site.await_end(ids)
    paths = [f"/ws/runs/{ids[index % len(ids)]}/?step=join" for index in range(SOCKETS)]
    found = []
    async with AsyncExitStack() as stack:
        pages = await open_pages(site, stack, paths)
        for change in range(CHANGES * (5 if own_runs else 1)):
            index, mark = change % len(ids), f"change-{change}-here"
            body = {"node": "join", "output": {"depth": 3, "mark": mark}}
            waits = asyncio.gather(*(arrival(page, mark) for page in pages[index :: len(ids)]))
            began = time.perf_counter()
            (await asyncio.to_thread(api.post, f"/runs/{ids[index]}/rerun", json=body)).raise_for_status()
            found += [moment - began for moment in await asyncio.wait_for(waits, 30)]
            await asyncio.sleep(0.1 if own_runs else 0.4)
    return found


async def burst(site):
    """How many messages one page gets while a run that it shows does 10,000 steps."""
    api = site.api()
    site.runner.freeze()
    run = api.start(api.publish(flows.fanout("wide", 10_000)), START)
    async with AsyncExitStack() as stack:
        (page,) = await open_pages(site, stack, [f"/ws/runs/{run['id']}/"])
        site.runner.thaw()
        await asyncio.to_thread(site.await_end, [run["id"]])
        messages = 0
        try:
            while await asyncio.wait_for(page.recv(), 5):
                messages += 1
        except TimeoutError:
            return messages


def main():
    with cluster() as site:
        site.api().publish(flows.diamond())
        for own_runs, label in ((False, "all on one run"), (True, "each on its own run")):
            cuts = statistics.quantiles(asyncio.run(delays(site, own_runs)), n=20)
            print(f"{SOCKETS} sockets, {label}: median {cuts[9] * 1000:.0f} ms, p95 {cuts[18] * 1000:.0f} ms")
        print(f"10,000 steps reached an open page as {asyncio.run(burst(site))} messages")


if __name__ == "__main__":
    main()
