"""Lets a synchronous tool, which runs in a thread, use asynchronous functions."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager
from typing import Any, TypeVar

_T = TypeVar("_T")


def call(function: Callable[..., Awaitable[_T]], *args: Any) -> _T:
    """Calls an asynchronous function, and waits for its result."""

    async def awaited() -> _T:
        return await function(*args)

    with _runner() as runner:
        return runner.run(awaited())


@contextmanager
def enter(manager: AbstractAsyncContextManager[_T]) -> Iterator[_T]:
    """`async with` as a plain `with`. No event loop runs during the block, so the block may start its own."""
    stack = AsyncExitStack()
    with _runner() as runner:
        try:
            yield runner.run(stack.enter_async_context(manager))
        finally:
            runner.run(stack.aclose())


def _runner() -> asyncio.Runner:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.Runner(loop_factory=asyncio.new_event_loop)
    raise RuntimeError("This would block the event loop. In `async` code, use the method without `_sync`.")
