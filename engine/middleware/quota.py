"""Limits each user's calls of a tool to the tool's `quota`."""

import math

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Deferred, ToolError
from engine.core.values import JsonObject
from engine.runtime import clock
from engine.throttling.rates import Rate, Window, turns

_CHARGED = "_quota_charged"


class Quota:
    """Counts an attempt once, however often it is deferred. A run with no starter has no quota."""

    def __init__(self, tool: str, quota: str) -> None:
        self._tool, self._quota, self._rate = tool, quota, Rate.parse(quota)

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        if context.user_id is None:
            return await next_fn(node, input_data, context)
        if not context.memo.pop(_CHARGED, False):
            await self._charge(context.user_id)
        try:
            return await next_fn(node, input_data, context)
        except Deferred as deferred:
            raise Deferred(deferred.seconds, deferred.memo | {_CHARGED: True}) from None

    async def _charge(self, user_id: object) -> None:
        verdict = await turns.ask(Window(("quota", self._tool, str(user_id)), self._rate, None))
        if not verdict.granted:
            wait = max(1, math.ceil(verdict.at - clock.now()))
            raise ToolError(
                f"The user who started this run has used up their quota of {self._quota} for the tool "
                f"'{self._tool}'. It allows another call in {wait:,} s.",
                retryable=True,
                kind="quota",
                retry_after=wait,
            )
