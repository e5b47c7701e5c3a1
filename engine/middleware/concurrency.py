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
from engine.throttling.concurrency_slots import Claim, keeper

_PATIENCE = 1.0
_SHORTEST_DELAY = 0.5
_WIDEST_SPACING = 0.02


@dataclass
class _Line:
    """The steps of one tool that this process has sent away.

    They come back one after another, about as fast as slots come free and at least 50 a second.
    So the cost of waiting depends on how long the work takes, and not on how many wait.
    """

    ends_at: float = 0
    spacing: float = _WIDEST_SPACING

    def note_call(self, seconds_a_slot: float) -> None:
        self.spacing += (min(seconds_a_slot, _WIDEST_SPACING) - self.spacing) / 8

    def join(self) -> float:
        now = time.monotonic()
        self.ends_at = max(self.ends_at, now + _SHORTEST_DELAY) + self.spacing
        return self.ends_at - now


_lines: defaultdict[str, _Line] = defaultdict(_Line)


class ConcurrencyCap:
    """A step without a slot waits: in place for up to a second, and then without a worker."""

    def __init__(self, tool: str, cap: int) -> None:
        if type(cap) is not int or cap < 1:
            raise ToolsNodeError(f"{cap!r} is not a max_concurrency. Use a whole number from 1 up.")
        self._tool, self._cap, self._line = tool, cap, _lines[tool]

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        claim = Claim(self._tool, self._cap)
        keeper.enter(claim)
        token = watched_calls.set(claim.calls)
        try:
            try:
                async with asyncio.timeout(_PATIENCE):
                    await asyncio.wrap_future(claim.granted)
            except TimeoutError:
                raise Deferred(self._line.join()) from None
            started = time.monotonic()
            output = await next_fn(node, input_data, context)
            self._line.note_call((time.monotonic() - started) / self._cap)
            return output
        finally:
            keeper.leave(claim)
            watched_calls.reset(token)
