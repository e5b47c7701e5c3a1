"""Limits a node's calls to its `rate_limit`."""

import asyncio

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.plan import ToolUse
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Deferred
from engine.core.values import JsonObject
from engine.runtime import clock
from engine.throttling.rates import LINE_MEMO, Rate, Window, turns

_LONGEST_WAIT_SECONDS = 1.0


class RateLimit:
    """A step over the limit sleeps if its turn is within a second. Otherwise it is deferred."""

    def __init__(self, use: ToolUse, limit: str) -> None:
        rate = Rate.parse(limit)
        self._window = Window(("rate", use.flow, use.node), rate, _LONGEST_WAIT_SECONDS)
        self._line = {"gate": self._window.key, "calls": rate.calls, "seconds": rate.seconds}

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        context.memo.pop(LINE_MEMO, None)
        verdict = await turns.ask(self._window)
        wait = verdict.at - clock.now()
        if not verdict.granted:
            raise Deferred(wait, {LINE_MEMO: self._line})
        if wait > 0:
            await asyncio.sleep(wait)
        return await next_fn(node, input_data, context)
