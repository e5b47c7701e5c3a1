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


class _Timer:
    """Cancels the current task at a deadline, as `asyncio.timeout` does.

    It sets no timer of the loop until the task has suspended, because that costs more than a quick tool does.
    """

    __slots__ = ("_cancels_before", "_handle", "_task", "expired")

    def __init__(self, deadline: float) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._cancels_before, self.expired = task, task.cancelling(), False
        self.start(deadline)

    def start(self, deadline: float) -> None:
        self._handle = self._task.get_loop().call_soon(self._check, deadline)

    def stop(self) -> None:
        self._handle.cancel()

    def is_only_cancel(self) -> bool:
        """Whether the time is up, and nothing else has cancelled the task."""
        return self.expired and self._task.cancelling() <= self._cancels_before + 1

    def close(self) -> None:
        self._handle.cancel()
        if self.expired:
            self._task.uncancel()

    def _check(self, deadline: float) -> None:
        if (left := deadline - time.monotonic()) > 0:
            self._handle = self._task.get_loop().call_later(left, self._check, deadline)
        elif not self.expired:
            self.expired = True
            self._task.cancel()


_timer: ContextVar[_Timer | None] = ContextVar("timer", default=None)


class Timeout:
    """Raises `OutcomeUnknown` when the time is up, because the call may have taken effect by then.

    The message includes any notes that the tool has added to its `CancelledError`.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        context.deadline = deadline = time.monotonic() + self._seconds
        timer = _Timer(deadline)
        token = _timer.set(timer)
        try:
            return await next_fn(node, input_data, context)
        except (Exception, asyncio.CancelledError) as error:
            if not (timer.expired if isinstance(error, Exception) else timer.is_only_cancel()):
                raise
            message = f"The tool '{node.name}' timed out after {self._seconds:g} s."
            if isinstance(error, asyncio.CancelledError):
                message = " ".join([message, *getattr(error, "__notes__", ())])
            raise OutcomeUnknown(message, kind="timeout") from error
        finally:
            timer.close()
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
    timer.stop()
    context.deadline = None
    yield
    context.deadline = time.monotonic() + left
    timer.start(context.deadline)
