"""Counts attempts and their durations. Each loop adds its counts to the database's every few seconds."""

import asyncio
import logging
from bisect import bisect_left
from contextvars import Context
from time import perf_counter

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.plan import ToolUse
from engine.core.definition.tool import ToolsNode
from engine.core.values import JsonObject
from engine.metrics.store import BUCKETS, Labels, Tallies, add_tallies, empty_tally
from engine.middleware.logging import outcome_of
from engine.runtime.per_loop import PerLoop
from engine.runtime.threads import in_uncounted_thread

logger = logging.getLogger("toolsnode.layers")

_FLUSH_SECONDS = 5.0


class _Unsaved:
    """One loop's unsaved counts. Only that loop touches them, so they need no lock."""

    def __init__(self) -> None:
        self._tallies: Tallies = {}
        self._task: asyncio.Task[None] | None = None

    def count(self, labels: Labels, seconds: float) -> None:
        tally = self._tallies.get(labels)
        if tally is None:
            tally = self._tallies[labels] = empty_tally()
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._save_until_idle(), context=Context())
        tally[bisect_left(BUCKETS, seconds)] += 1
        tally[-1] += seconds

    async def _save_until_idle(self) -> None:
        while self._tallies:
            try:
                await asyncio.sleep(_FLUSH_SECONDS)
            finally:  # This also saves when the loop is closing and cancels its tasks.
                await self.save()

    async def save(self) -> None:
        tallies, self._tallies = self._tallies, {}
        try:
            async with asyncio.timeout(_FLUSH_SECONDS):
                if tallies:
                    await in_uncounted_thread(add_tallies, tallies)
        except Exception as error:
            logger.warning("The metrics of the last few seconds were not saved: %r", error)


_unsaved = PerLoop(_Unsaved)


class Metrics:
    def __init__(self, use: ToolUse) -> None:
        self._node = (use.flow, use.node, use.tool.name)
        self._succeeded, self._cached = (*self._node, "succeeded"), (*self._node, "cached")

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        started = perf_counter()
        try:
            output = await next_fn(node, input_data, context)
        except GeneratorExit:
            raise  # The loop is gone.
        except BaseException as error:
            _unsaved.get().count((*self._node, outcome_of(error)), perf_counter() - started)
            raise
        _unsaved.get().count(self._cached if context.cached else self._succeeded, perf_counter() - started)
        return output
