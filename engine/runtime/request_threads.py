"""The threads in which API requests run their blocking code.

A request keeps one thread from call to call, as in Django's own handler, because a database connection
belongs to its thread. But it borrows an idle thread where there is one, and can give it back while it waits.
"""

from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext
from django.db import connection, connections

MOST_IDLE_THREADS = 16

_T = TypeVar("_T")
_idle: list[ThreadPoolExecutor] = []


class _RequestThread(Executor):
    """Borrows a thread at its first call, and again at the first after each `give_back`."""

    def __init__(self) -> None:
        self._thread: ThreadPoolExecutor | None = None

    def submit(self, fn: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        if self._thread is None:
            self._thread = _idle.pop() if _idle else ThreadPoolExecutor(1, "api", _keep_sqlite_open)
        return self._thread.submit(fn, *args, **kwargs)

    def give_back(self, *, reusable: bool = True) -> None:
        thread, self._thread = self._thread, None
        if thread is None:
            return
        if reusable and len(_idle) < MOST_IDLE_THREADS:
            _idle.append(thread)
        else:
            thread.submit(connections.close_all)
            thread.shutdown(wait=False)


_current: ContextVar[_RequestThread | None] = ContextVar("request_thread", default=None)


@asynccontextmanager
async def request_thread() -> AsyncIterator[None]:
    """Makes `sync_to_async` use a borrowed thread within the block."""
    thread = _RequestThread()
    token = _current.set(thread)
    try:
        async with ThreadSensitiveContext(executor=thread):
            yield
        thread.give_back()
    finally:
        thread.give_back(reusable=False)  # After an error, it may still be busy, or hold a connection.
        _current.reset(token)


def give_back_thread() -> None:
    """Lets other requests use this one's thread. It must have given back its database connection first."""
    if thread := _current.get():
        thread.give_back()


def _keep_sqlite_open() -> None:
    # For this thread alone. Opening the file costs more than most requests; PostgreSQL has its pool.
    if connection.vendor == "sqlite":
        connection.settings_dict = {**connection.settings_dict, "CONN_MAX_AGE": None}
