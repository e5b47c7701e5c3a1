"""The threads behind a tool's `asyncio.to_thread`."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

_T = TypeVar("_T")


class DaemonThreads(ThreadPoolExecutor):
    """A thread for each call. In a loop's own small pool, a few calls that hang would stop all others,
    and keep the process from ending. A loop accepts no other base class.
    """

    def submit(self, fn: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        future: Future[_T] = Future()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=call, name="offloaded", daemon=True).start()
        return future
