"""Keeps connections open for a few seconds, so that the next request to a server needs no handshake."""

import asyncio
import time
from typing import NamedTuple

from engine.net.connection import Connection
from engine.runtime.per_loop import PerLoop

IDLE_SECONDS = 4.0
"""Uvicorn, which many model servers use, closes an idle connection after 5 s."""
MOST_IDLE = 128
"""Each is an open file, besides those of the calls that are under way."""


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    address: str
    """One that the address guard has permitted for this request."""


class IdleConnections:
    def __init__(self) -> None:
        self._by_server: dict[Server, list[tuple[Connection, float]]] = {}
        """Each connection with the time at which to close it, the soonest first."""
        self._timer: asyncio.TimerHandle | None = None

    def take(self, server: Server) -> Connection | None:
        idle = self._by_server.get(server)
        return idle.pop()[0] if idle else None

    def keep_or_close(self, server: Server, connection: Connection) -> None:
        if sum(map(len, self._by_server.values())) >= MOST_IDLE or not connection.start_next_exchange():
            connection.close()
            return
        self._by_server.setdefault(server, []).append((connection, time.monotonic() + IDLE_SECONDS))
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer is None and self._by_server:
            self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS / 8, self._close_expired)

    def _close_expired(self) -> None:
        self._timer, now = None, time.monotonic()
        for server, idle in list(self._by_server.items()):
            while idle and idle[0][1] <= now:
                idle.pop(0)[0].close()
            if not idle:
                del self._by_server[server]
        self._set_timer()


idle_connections = PerLoop(IdleConnections)
