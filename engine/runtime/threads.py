"""The thread pool in which event loops make blocking calls.

Its threads are daemons, so a call that never returns cannot keep the process from exiting. The pools of
`concurrent.futures` and anyio do not serve, because their threads are joined at exit.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.conf import settings
from django.db import connections

from engine.runtime.fair_pool import FairPool
from engine.runtime.per_loop import PerLoop
from engine.runtime.permits import start_permit

_T = TypeVar("_T")
_IDLE_SECONDS = 30
_THREADS_WITHOUT_SETTINGS = 128


def most_threads() -> int:
    configured = getattr(settings, "TOOLSNODE_WORKER_THREADS", None) if settings.configured else None
    return configured or _THREADS_WITHOUT_SETTINGS


tool_threads = PerLoop(lambda: FairPool(most_threads()))

watched_calls: ContextVar[list[threading.Event] | None] = ContextVar("watched_calls", default=None)
"""While this holds a list, each call adds an event that is set once its thread has really finished."""


async def in_thread(function: Callable[..., _T], *args: Any) -> _T:
    """Calls a blocking function in one of the loop's `TOOLSNODE_WORKER_THREADS` threads.

    Cancelling returns at once: the call runs on, no longer counted, and its result is dropped.
    The thread gives back any database connection that the call opened.
    """
    threads, flow = tool_threads.get(), _current_flow()
    await threads.acquire(flow)
    try:
        return await in_uncounted_thread(function, *args)
    finally:
        threads.release(flow)


def has_free_thread() -> bool:
    """Whether `in_thread` would begin at once."""
    return tool_threads.get().has_room(_current_flow())


def _current_flow() -> str:
    """The flow whose share of the threads the caller uses. All calls outside runs have one share."""
    permit = start_permit.get()
    return permit.call.flow if permit else ""


async def in_uncounted_thread(function: Callable[..., _T], *args: Any) -> _T:
    """Like `in_thread`, for a caller that bounds the number of its calls itself."""
    ended: asyncio.Future[tuple[Any, BaseException | None]] = asyncio.get_running_loop().create_future()
    watched = watched_calls.get()
    finished = None if watched is None else threading.Event()
    _pool.submit(partial(copy_context().run, _call, partial(function, *args), ended, finished))
    if watched is not None and finished is not None:
        watched.append(finished)
    result: _T
    result, error = await ended
    if isinstance(error, StopIteration):
        raise RuntimeError("The function raised StopIteration.") from error
    if error is not None:
        raise error
    return result


class DaemonExecutor(ThreadPoolExecutor):
    """A default executor for an event loop, which makes `asyncio.to_thread` use this module's pool.

    In a loop's own small pool, a few calls that hang would block all others and keep the process from
    exiting. The base class is there only because asyncio accepts no other kind of default executor.
    """

    def submit(self, fn: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        future: Future[_T] = Future()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    try:
                        result = fn(*args, **kwargs)
                    finally:
                        _close_connections()
                    future.set_result(result)
                except BaseException as error:
                    future.set_exception(error)

        _pool.submit(call)
        return future


def _close_connections() -> None:
    if settings.configured:
        with suppress(Exception):  # A connection that cannot be closed is dropped all the same.
            connections.close_all()


def _call(function: Callable[[], Any], ended: asyncio.Future[Any], finished: threading.Event | None) -> None:
    outcome: tuple[Any, BaseException | None]
    try:
        outcome = None if ended.cancelled() else function(), None
    except BaseException as error:
        outcome = None, error
    if finished is not None:
        finished.set()
    _close_connections()
    with suppress(RuntimeError):  # The loop has closed since.
        ended.get_loop().call_soon_threadsafe(lambda: None if ended.done() else ended.set_result(outcome))


class _Pool:
    """Starts a thread whenever none is idle, and ends those that stay idle."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="toolsnode-call", daemon=True).start()
        self._jobs.put(job)

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except Empty:
                if self._idle.acquire(blocking=False):
                    return
            else:
                self._idle.release()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
