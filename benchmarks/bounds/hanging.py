"""A service, a tool or a client that hangs must take only its share of files, threads and connections."""

import asyncio
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

from benchmarks import flows
from benchmarks.bounds import Figure, case
from benchmarks.bounds._caps import family
from engine import tool
from tests.support.waiting import until

CLIENTS = 400
HOST_CALLS = 200
_OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


@tool(effect="none")
def hang():
    threading.Event().wait()


@tool(effect="none")
def instant():
    return {"depth": 1}


@contextmanager
def service(*, answers):
    """A server on loopback. Gives its address, and the list of its connections."""
    loop, connections = asyncio.new_event_loop(), []

    class Protocol(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport
            connections.append(transport)

        def data_received(self, data):
            if answers:
                self.transport.write(_OK)

    server = loop.run_until_complete(loop.create_server(Protocol, "127.0.0.1", backlog=2048))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", connections
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        for each in (server, *connections):
            each.close()
        loop.run_until_complete(asyncio.sleep(0))
        loop.close()


def count(site, sql):
    return site.db.execute(f"SELECT count(*) FROM {sql}").fetchone()[0]


@case(TOOLSNODE_HTTP_ALLOW="127.0.0.1")
def hanging_service(site):
    api = site.api()
    with service(answers=False) as (stuck, held), service(answers=True) as (sound, _):
        post = {"tool": "http", "config": {"method": "POST", "url": stuck}, "input": {"json": {}}}
        api.publish({"name": "stuck", "nodes": {"post": post | {"map": "{{ range(10) }}"}}})
        get = {"tool": "http", "config": {"url": sound}, "input": {}}
        api.publish(flows.flow("sound", {"get": get, "hop": flows.hop("get.status - 200")}))
        site.time_runs("sound", 1, 1)
        site.start_bulk("stuck", 120)
        until(lambda: not count(site, "engine_run WHERE status = 'queued'") and len(held) >= HOST_CALLS)
        time.sleep(2)
        yield Figure("50 runs that call another host take", site.time_runs("sound", 50, 1), "s", at_most=3)
        yield Figure("connections to the hanging host", len(held), at_most=HOST_CALLS)
        begun = count(site, "engine_step WHERE notes::json->'once' IS NOT NULL")
        yield Figure("calls stored as begun", begun, at_most=len(held))
        yield Figure("the worker's open files", max(p.num_fds() for p in family(site.runner)), at_most=300)
        yield Figure("failed runs", count(site, "engine_run WHERE status = 'failed'"), at_most=0)


@case(TOOLSNODE_TOOLS=f"benchmarks.tools,{__name__}")
def hanging_threads(site):
    api = site.api()
    for name in ("hang", "instant"):
        api.publish(flows.flow(name, {"work": {"tool": name, "input": {}}}))
    site.time_runs("instant", 1, 1)
    site.start_bulk("hang", 1000)
    until(lambda: count(site, "engine_step WHERE status = 'running'") >= 128)
    time.sleep(1)
    slowest = max(site.time_runs("instant", 1, 1) for _ in range(5))
    yield Figure("beside 1,000 runs that hang, an instant step takes", slowest, "s", at_most=1)
    yield Figure("200 of them take", site.time_runs("instant", 200, 1), "s", at_most=3)
    yield Figure("the worker's threads", max(p.num_threads() for p in family(site.runner)), at_most=180)


@case()
def idle_long_polls(site):
    api = site.api()
    api.publish(flows.diamond())
    api.publish(flows.flow("slow", {"work": flows.hop("input.depth", 200)}))
    ids, (server,) = site.start_bulk("slow", CLIENTS), family(site.server)
    headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {site.tokens['admin']}\r\nConnection: close"
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", site.port))) for _ in ids]
        for client, run in zip(clients, ids, strict=True):
            client.sendall(f"GET /api/v1/runs/{run}?wait=600 HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        api.run(ids[0])
        time.sleep(4)
        before = sum(server.cpu_times()[:2])
        time.sleep(4)
        share = (sum(server.cpu_times()[:2]) - before) / 4
        yield Figure(f"with {CLIENTS} waiting, the server's threads", server.num_threads(), at_most=30)
        yield Figure("its share of a processor", 100 * share, "%", at_most=10)
        yield Figure("another flow's run takes", site.time_runs("diamond", 1, 3), "s", at_most=1)
        for run in ids:
            api.post(f"/runs/{run}/cancel").raise_for_status()
        replies = [stack.enter_context(client.makefile("rb")).read() for client in clients]
    answered = sum(b'"status":"cancelled"' in each.replace(b": ", b":") for each in replies)
    yield Figure("clients that then got their answer", answered, at_least=CLIENTS)
