"""Caps the calls of one tool that are under way at once, over all flows and workers."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Deferred, ToolsNodeError
from engine.core.values import JsonObject
from engine.runtime.threads import watched_calls
from engine.throttling.concurrency_slots import SlotRequest, slot_manager

_LONGEST_WAIT_SECONDS = 1.0
_SHORTEST_DELAY = 0.5
_WIDEST_SPACING = 0.02
_LONGEST_SILENCE = 1.0
_DEFERRED = "_slot_deferred"


@dataclass
class _RetrySchedule:
    """Spreads out the times at which one tool's deferred steps try again for a slot.

    They return one after another, about as fast as slots become free and at least 50 a second. So the cost of
    waiting depends on how long the work takes, and not on how many steps wait.
    """

    ends_at: float = 0
    spacing: float = _WIDEST_SPACING
    expects_return_at: float = 0

    def note_return(self) -> None:
        self.expects_return_at = time.monotonic() + self.spacing

    def note_call(self, seconds_per_slot: float) -> None:
        self.spacing += (min(seconds_per_slot, _WIDEST_SPACING) - self.spacing) / 8

    def next_delay(self) -> float:
        now = time.monotonic()
        if now > self.expects_return_at + _LONGEST_SILENCE:
            # The steps that should be returning are not, so their runs must have ended.
            self.ends_at, self.expects_return_at = 0, now + _SHORTEST_DELAY
        self.ends_at = max(self.ends_at, now + _SHORTEST_DELAY) + self.spacing
        return self.ends_at - now


_retry_schedules: defaultdict[str, _RetrySchedule] = defaultdict(_RetrySchedule)


class ConcurrencyCap:
    """A step waits up to a second for a slot. After that it is deferred, so that it occupies no worker."""

    def __init__(self, tool: str, cap: int) -> None:
        if type(cap) is not int or cap < 1:
            raise ToolsNodeError(f"{cap!r} is not a max_concurrency. Use a whole number from 1 up.")
        self._tool, self._cap, self._retries = tool, cap, _retry_schedules[tool]

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        if context.memo.pop(_DEFERRED, False):
            self._retries.note_return()
        request = SlotRequest(self._tool, self._cap)
        slot_manager.acquire(request)
        token = watched_calls.set(request.calls)
        try:
            try:
                async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                    await asyncio.wrap_future(request.granted)
            except TimeoutError:
                raise Deferred(self._retries.next_delay(), {_DEFERRED: True}) from None
            started = time.monotonic()
            output = await next_fn(node, input_data, context)
            self._retries.note_call((time.monotonic() - started) / self._cap)
            return output
        finally:
            slot_manager.release(request)
            watched_calls.reset(token)
