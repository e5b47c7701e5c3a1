"""Caps the calls that a worker has open, to each host and in all.

Each call keeps a connection, which is an open file. Without the caps, a host that hangs would collect all the
files that the process may open, and every other call, and the database's connections, would fail.
"""

import resource
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from urllib.parse import urlsplit

from django.conf import settings

from engine.runtime.fair_pool import FairPool
from engine.runtime.per_loop import PerLoop

_FILES_PER_CALL = 4
"""A call to a local MCP server or a program keeps three files open. The rest are left to the worker."""
_FILES_IF_UNLIMITED = 1 << 20


def host_of(url: object) -> str | None:
    """The host and any port of an address. None if it is none, which the call itself will report."""
    try:
        return urlsplit(str(url)).netloc.rpartition("@")[2].lower() or None
    except ValueError:
        return None


def most_calls() -> int:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return (_FILES_IF_UNLIMITED if files == resource.RLIM_INFINITY else files) // _FILES_PER_CALL


class OpenCalls:
    """The places of one event loop's calls. Each call holds one for its host, and one of the total."""

    def __init__(self) -> None:
        self.total = FairPool(most_calls())
        self._by_host: dict[str, FairPool] = {}

    @asynccontextmanager
    async def place(self, host: str, flow: str, *, wait: bool = True) -> AsyncIterator[None]:
        """Holds a place for the block. Without `wait`, it takes one even if there is no room."""
        if host not in self._by_host:
            self._by_host[host] = FairPool(settings.TOOLSNODE_HOST_CALLS)
        pools, held = (self._by_host[host], self.total), []
        token = _current.set((pools, flow))
        try:
            for pool in pools:
                await pool.acquire(flow) if wait else pool.take(flow)
                held.append(pool)
            yield
        finally:
            for pool in held:
                pool.release(flow)
            if not pools[0].in_use and self._by_host.get(host) is pools[0]:
                del self._by_host[host]
            _current.reset(token)


open_calls = PerLoop(OpenCalls)
_current: ContextVar[tuple[tuple[FairPool, ...], str]] = ContextVar("host_pools", default=((), ""))


@contextmanager
def parallel_requests(wanted: int) -> Iterator[int]:
    """How many requests the current call may have open at once: one, and more for places that are free.

    It never waits, because calls that each held one place and waited for more could wait for ever.
    """
    (pools, flow), extra = _current.get(), 0
    while 1 + extra < wanted and not any(pool.is_full for pool in pools):
        extra += 1
        for pool in pools:
            pool.take(flow)
    try:
        yield 1 + extra
    finally:
        for pool in pools * extra:
            pool.release(flow)
