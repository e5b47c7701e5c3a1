"""Ends an attempt that takes too long."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.tool import ToolsNode
from engine.core.errors import OutcomeUnknown
from engine.core.values import JsonObject

_timer: ContextVar[asyncio.Timeout | None] = ContextVar("timer", default=None)


class Timeout:
    """Raises `OutcomeUnknown` when the time is up, because the call may have taken effect by then."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        timer = asyncio.timeout(self._seconds)
        context.deadline = time.monotonic() + self._seconds
        token = _timer.set(timer)
        try:
            async with timer:
                return await next_fn(node, input_data, context)
        except Exception as error:
            if not timer.expired():
                raise
            message = f"The tool '{node.name}' timed out after {self._seconds:g} s."
            raise OutcomeUnknown(message, kind="timeout") from error
        finally:
            context.deadline = None
            _timer.reset(token)


@contextmanager
def clock_stopped(context: ExecutionContext) -> Iterator[None]:
    """Time spent in this block does not count against the attempt's timeout."""
    timer, deadline = _timer.get(), context.deadline
    if timer is None or deadline is None:
        yield
        return
    left = deadline - time.monotonic()
    timer.reschedule(None)
    context.deadline = None
    yield
    timer.reschedule(asyncio.get_running_loop().time() + left)
    context.deadline = time.monotonic() + left
