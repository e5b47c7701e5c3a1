"""The runner's permission for one call to begin, checked just before the first line of its tool.

A call may wait long after it was scheduled: in a layer, for a thread, or on a blocked loop. Its run can end
or change hands meanwhile. So a permit is good only for a moment after the database last confirmed the run.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

from engine.core.scheduling.outcomes import Call

PERMIT_SECONDS = 2.0
"""How long a confirmation is good for, and so how late after a cancel a side effect can still begin."""

_lock = threading.Lock()


class StartPermit:
    """Of `begin` and `withdraw`, whichever comes first decides for good. They may be on different threads."""

    __slots__ = ("_answer", "_ask", "_stopping", "begun", "call", "good_until", "withdrawn")

    def __init__(
        self,
        call: Call,
        good_until: float | None,
        ask: Callable[["StartPermit"], None],
        stopping: threading.Event,
    ) -> None:
        """`ask` passes a request to the runner, which answers with `grant` or `withdraw`."""
        self.call, self.good_until = call, good_until
        self.begun = self.withdrawn = False
        self._ask, self._stopping = ask, stopping
        self._answer: tuple[asyncio.AbstractEventLoop, asyncio.Event] | None = None

    @property
    def expired(self) -> bool:
        return self.good_until is not None and time.time() > self.good_until

    @property
    def usable(self) -> bool:
        return self.begun or not (
            self.withdrawn or self.good_until is None or self.expired or self._stopping.is_set()
        )

    def begin(self) -> bool:
        """Whether the tool may be called. If so, the call counts as made from now on."""
        with _lock:
            self.begun = self.usable
            return self.begun

    def withdraw(self) -> bool:
        """Makes sure that the tool is never called. False if it has been, or if this was done before."""
        with _lock:
            if self.begun or self.withdrawn:
                return False
            self.withdrawn = True
        self._wake()
        return True

    async def renew(self) -> None:
        """Asks the runner, and waits for its answer. A permit that is withdrawn cancels the call."""
        if self._answer is None or self._answer[1].is_set():
            self._answer = asyncio.get_running_loop(), asyncio.Event()
            self._ask(self)
        if not self.withdrawn:
            await self._answer[1].wait()
        if self.withdrawn:
            raise asyncio.CancelledError

    def grant(self, good_until: float) -> None:
        self.good_until = good_until
        self._wake()

    def _wake(self) -> None:
        if self._answer:
            loop, answered = self._answer
            with suppress(RuntimeError):  # The loop has closed since.
                loop.call_soon_threadsafe(answered.set)


start_permit: ContextVar[StartPermit | None] = ContextVar("start_permit", default=None)
"""That of the current call. A call outside a durable run has none, and needs none."""
