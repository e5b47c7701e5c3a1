"""A start permit lets one call begin. It is checked immediately before the tool is called.

A call may wait long after it was scheduled: in a layer, for a thread, or on a blocked loop. Meanwhile its run
can end or be leased by another worker. So a permit is valid only briefly after the database last confirmed
the run.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

from engine.core.scheduling.outcomes import Call
from engine.runtime import clock

PERMIT_SECONDS = 2.0
"""How long a permit is valid, and therefore how long after a cancel a side effect can still begin."""

_lock = threading.Lock()


class StartPermit:
    """`begin` and `withdraw` may race on different threads. The first to succeed is final."""

    __slots__ = ("_answer", "_ask", "_stopping", "begun", "call", "valid_until", "withdrawn")

    def __init__(
        self,
        call: Call,
        valid_until: float | None,
        ask: Callable[["StartPermit"], None],
        stopping: threading.Event,
    ) -> None:
        """`ask` passes a request to the runner, which answers with `grant` or `withdraw`."""
        self.call, self.valid_until = call, valid_until
        self.begun = self.withdrawn = False
        self._ask, self._stopping = ask, stopping
        self._answer: tuple[asyncio.AbstractEventLoop, asyncio.Event] | None = None

    @property
    def expired(self) -> bool:
        return self.valid_until is not None and clock.now() > self.valid_until

    @property
    def usable(self) -> bool:
        return self.begun or not (
            self.withdrawn or self.valid_until is None or self.expired or self._stopping.is_set()
        )

    def begin(self) -> bool:
        """Whether the tool may be called. If so, the call counts as made from now on."""
        with _lock:
            self.begun = self.usable
            return self.begun

    def withdraw(self) -> bool:
        """Makes sure that the tool is never called.

        Returns False if the call has begun or was already withdrawn.
        """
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

    def grant(self, valid_until: float) -> None:
        self.valid_until = valid_until
        self._wake()

    def _wake(self) -> None:
        if self._answer:
            loop, answered = self._answer
            with suppress(RuntimeError):  # The loop has closed since.
                loop.call_soon_threadsafe(answered.set)


start_permit: ContextVar[StartPermit | None] = ContextVar("start_permit", default=None)
"""The current call's permit. A call outside a run has none, and needs none."""
