"""A throwaway Restate on loopback, with its default settings, under which its log is synced to disk."""

import asyncio
import os
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.client import Refused, connect
from benchmarks.workloads import START
from tests.support.deployment import ROOT
from tests.support.processes import Process, free_port


@contextmanager
def restate(peers):
    """`peers` is the folder with the peers' Python environment and the server's npm package."""
    program = next(peers.glob("restate/node_modules/@restatedev/*/bin/restate-server"), None)
    assert program, f"Restate's server is not in {peers}. `make bench` installs it."
    ingress, admin, fabric, handlers = (free_port() for _ in range(4))
    env = {
        **os.environ,
        "RESTATE_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "1",
        "RESTATE_LISTEN_MODE": "tcp",
        "RESTATE_BIND_IP": "127.0.0.1",
        "RESTATE_ADVERTISED_HOST": "127.0.0.1",
        "RESTATE_BIND_PORT": str(fabric),
        "RESTATE_INGRESS__BIND_ADDRESS": f"127.0.0.1:{ingress}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"127.0.0.1:{admin}",
        # By default it spends time on logging each invocation.
        "RESTATE_LOG_FILTER": "warn",
    }
    granian = [peers / "bin/python", "-m", "granian", "benchmarks.peers.on_restate:app"]
    granian += ["--interface", "asgi", "--http", "2", "--host", "127.0.0.1", "--port", handlers]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback(Process(granian, folder / "handlers.log", cwd=ROOT).kill)
        server = Process([program], folder / "restate.log", cwd=folder, env=env)
        stack.callback(server.kill)
        server.wait_until(lambda: _answers(admin, "/deployments", {"uri": f"http://127.0.0.1:{handlers}"}))
        server.wait_until(lambda: _answers(ingress, "/runs/diamond", START))
        yield Restate(ingress)


def _answers(port, path, body):
    async def ask():
        async with connect(port) as client:
            await client.post(path, body)

    try:
        asyncio.run(ask())
    except (OSError, EOFError, Refused):
        return False
    return True


class Restate:
    """An engine for `benchmarks.over_http`."""

    def __init__(self, port):
        self._port = port

    def connect(self, connections):
        return connect(self._port, connections=connections)

    async def results(self, client, flow, runs):
        return await asyncio.gather(*[client.post(f"/runs/{flow}", START) for _ in range(runs)])

    async def pause(self, client):
        key = uuid.uuid4().hex
        await client.post(f"/reviewed/{key}/run/send", START)
        while not await client.post(f"/reviewed/{key}/is_paused", {}):  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        return key

    async def decide(self, client, key):
        await client.post(f"/reviewed/{key}/decide", {"action": "accept"})

    async def resumed(self, client, key):
        return await client.get(f"/restate/workflow/reviewed/{key}/attach")
