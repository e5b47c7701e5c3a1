"""Pages, sockets and the API's answers cost what they show, and not what the run or the backlog holds."""

import asyncio
import math
import statistics
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil

from benchmarks import flows
from benchmarks.bounds import Figure, case
from benchmarks.bounds._caps import family
from benchmarks.sockets import open_pages
from engine import ToolError, tool
from tests.support.waiting import until

DOCUMENT = "lorem ipsum " * (2**20 // 12)
ROUNDS = 15


@tool(effect="none")
async def unreliable(flag: str) -> dict:
    """Fails until the file `flag` exists."""
    if not Path(flag).exists():  # noqa: ASYNC240
        raise ToolError("The service is down.", retryable=False)
    return {}


def browser(site, user="operator"):
    return httpx.Client(base_url=site.url, cookies=site.cookies(user), trust_env=False, timeout=60)


def waiting_map(site, count):
    """A run whose every item waits for a person, and the task of one of them."""
    each = {"tool": "echo", "map": "{{ input.questions }}", "review": {"when": True}, "concurrency": 500}
    nodes = {"first": {"tool": "echo", "input": {"topic": "a"}}, "each": each | {"needs": ["first"]}}
    api = site.api()
    run = api.start(api.publish(flows.flow("asks", nodes)), {"questions": list(range(count))})["id"]
    while site.db.execute("SELECT status FROM engine_run WHERE id = %s", [run]).fetchone()[0] != "waiting":
        time.sleep(0.2)
    sql = "SELECT id FROM review_task WHERE run_id = %s AND step = 'each[50]'"
    return run, site.db.execute(sql, [run]).fetchone()[0]


def processor_seconds(site):
    """Those of the web process and of PostgreSQL's connections, by process."""
    connections = site.db.execute("SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'")
    found = {}
    for pid in {*(each.pid for each in family(site.server)), *(pid for (pid,) in connections)}:
        if psutil.pid_exists(pid):
            found[pid] = time.clock_gettime((~pid << 3) | 2)  # Linux's id for a process's processor clock.
    return found


def spent_since(site, before):
    return sum(seconds - before.get(pid, 0) for pid, seconds in processor_seconds(site).items())


def page_cost(site, client, path):
    before = processor_seconds(site)
    client.get(path).raise_for_status()
    return spent_since(site, before)


async def socket_cost(site, run, session):
    """A new socket is sent every fragment, which is the most that an update can render."""
    async with AsyncExitStack() as stack:
        before = processor_seconds(site)
        await open_pages(site, stack, [f"/ws/runs/{run}/"], session)
        return spent_since(site, before)


async def update_costs(site, run):
    """The cost of each decision, together with the update that it sends to an open run page."""
    costs = []
    async with AsyncExitStack() as stack:
        (page,) = await open_pages(site, stack, [f"/ws/runs/{run}/"])
        for number in range(ROUNDS):
            await asyncio.sleep(0.2)
            task = site.db.execute(
                "SELECT id FROM review_task WHERE run_id = %s AND step = %s", [run, f"each[{number}]"]
            ).fetchone()[0]
            before = processor_seconds(site)
            await asyncio.to_thread(site.api().decide, task)
            await asyncio.wait_for(page.recv(), 30)
            costs.append(spent_since(site, before))
    return costs


@case(seconds=150)
def map_sizes(site):
    """Processor time of the web process and the database together."""
    runs = {count: waiting_map(site, count) for count in (100, 1000, 10_000)}
    site.runner.freeze()
    site.db.execute("VACUUM ANALYZE")
    clients = {user: browser(site, user) for user in ("operator", "reviewer")}
    pages = {
        "the run page": ("operator", "/runs/{run}/"),
        "the run page, for a reviewer": ("reviewer", "/runs/{run}/"),
        "the map's panel": ("operator", "/runs/{run}/?step=each&status=waiting&page=3"),
        "the task page": ("reviewer", "/inbox/{task}/"),
    }
    for what, (user, path) in pages.items():
        paths = {count: path.format(run=run, task=task) for count, (run, task) in runs.items()}
        rounds = [[page_cost(site, clients[user], each) for each in paths.values()] for _ in range(ROUNDS)]
        yield from compared(what, dict(zip(paths, zip(*rounds, strict=True), strict=True)))
    session = site.cookies("operator")  # Signing in costs far more than a socket.
    rounds = [
        [asyncio.run(socket_cost(site, run, session)) for run, _ in runs.values()] for _ in range(ROUNDS)
    ]
    yield from compared("opening the socket", dict(zip(runs, zip(*rounds, strict=True), strict=True)))
    costs = {count: asyncio.run(update_costs(site, run)) for count, (run, _) in runs.items()}
    site.runner.thaw()
    yield from compared("a decision with its socket update", costs)


def compared(what, costs):
    medians = {count: statistics.median(each) for count, each in costs.items()}
    yield from (Figure(f"{what}, {count:,} items", 1000 * cost, "ms") for count, cost in medians.items())
    yield Figure(f"{what}, largest over smallest", medians[10_000] / medians[100], at_most=2)


@case(seconds=150)
def large_documents(site):
    """10,000 items with a 1 MiB input each. SQL copies it in, since only reading them is measured here."""
    run, task = waiting_map(site, 10_000)
    site.db.execute("CREATE TABLE document (text text)")
    site.db.execute("INSERT INTO document VALUES (%s)", [f'{{"document":"{DOCUMENT}"}}'])
    operator, api = browser(site), site.api()

    def copy_into(table, column, rows):
        site.db.execute(f"UPDATE {table} SET {column} = document.text FROM document WHERE {rows}")

    copy_into("engine_step", "output", "name = 'first'")
    reply = api.get("/tasks?limit=500").raise_for_status()
    assert reply.json()["next"] and reply.json()["items"][0]["upstream"]["first"]["document"] == DOCUMENT
    yield Figure("500 tasks with one 1 MiB ancestor", len(reply.content) / 1e6, "MB", at_most=17)
    copy_into("engine_step", "input", "name LIKE 'each[%'")
    copy_into("review_task", "input", "true")
    for path in ("", "?step=each", "?step=each[9999]", "rerun/?step=each[5]"):
        operator.get(f"/runs/{run}/{path}").raise_for_status()
    assert "lorem ipsum" in browser(site, "reviewer").get(f"/inbox/{task}/").text

    async def listen():
        async with AsyncExitStack() as stack:
            await open_pages(site, stack, [f"/ws/runs/{run}/?step=each[{n}]" for n in range(10)])

    asyncio.run(listen())
    for route in (f"/runs/{run}", f"/runs/{run}/steps?cursor=each[5000]", "/tasks?limit=500"):
        reply = api.get(route).raise_for_status()
        assert reply.json().get("next") or reply.json()["steps_next"]
        yield Figure(f"GET {route.replace(run, 'ID')}", len(reply.content) / 1e6, "MB", at_most=17)
    yield Figure("the web process's memory", site.caps.peak_megabytes(site.server), "MB", at_most=500)


@case()
def long_history(site):
    api, operator = site.api(), browser(site)
    run = api.wait(api.start(api.publish(flows.flow("long", {"a": {"tool": "echo"}})), {"text": DOCUMENT}))[
        "id"
    ]
    costs = []
    for _ in range(200):
        before = processor_seconds(site)
        api.post(f"/runs/{run}/rerun", json={"node": "a"}).raise_for_status()
        costs.append(spent_since(site, before))
        step = api.wait(run, "succeeded")["steps"]["a"]
    assert step["history_count"] == 200
    growth = statistics.median(costs[-20:]) / statistics.median(costs[:20])
    yield Figure("the last 20 of 200 reruns of a 1 MiB step, over the first 20", growth, at_most=2)
    for path in ("", "?step=a", "?step=a&history=100") * 30:
        operator.get(f"/runs/{run}/{path}").raise_for_status()
    yield Figure(
        "a page of the history", len(api.get(f"/runs/{run}/steps/a/history").content) / 1e6, "MB", at_most=17
    )
    with operator.stream("GET", f"/runs/{run}/download/") as download:
        yield Figure("the download", sum(map(len, download.iter_bytes())) / 1e6, "MB", at_least=400)
    for name, process in (("web process", site.server), ("worker", site.runner)):
        yield Figure(f"the {name}'s memory", site.caps.peak_megabytes(process), "MB", at_most=500)


@case(TOOLSNODE_TOOLS=__name__)
def retry_after_outage(site):
    api, flag = site.api(), site.folder / "service-is-up"
    api.publish(flows.flow("outage", {"call": {"tool": "unreliable", "review": {"on_error": True}}}))
    api.post("/flows/outage/runs/bulk", json={"inputs": [{"flag": str(flag)}] * 1000}).raise_for_status()

    def count(status):
        return site.db.execute("SELECT count(*) FROM engine_run WHERE status = %s", [status]).fetchone()[0]

    until(lambda: count("waiting") == 1000, timeout=math.inf)
    flag.touch()
    body, began = {"flow": "outage", "opened_before": datetime.now(UTC).isoformat()}, time.monotonic()
    first, again = (api.post("/tasks/retry", json=body, timeout=None).json() for _ in range(2))
    yield Figure("tasks retried by one request", first["retried"], at_least=1000)
    yield Figure("and by the same request again", again["retried"], at_most=0)
    until(lambda: count("succeeded") == 1000, timeout=math.inf)
    yield Figure("all their runs have succeeded after", time.monotonic() - began, "s")
