"""Combines the database requests of concurrent steps, so that they share one thread and one query."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from engine.core.errors import Deferred
from engine.runtime.database_errors import DATABASE_OUTAGE
from engine.runtime.per_loop import PerLoop
from engine.runtime.threads import in_uncounted_thread

logger = logging.getLogger("toolsnode.layers")

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")
_LARGEST_BATCH = 500
_OUTAGE_SECONDS = 2.0


@dataclass
class _Backlog:
    waiting: list[tuple[Any, asyncio.Future[Any]]] = field(default_factory=list)
    task: asyncio.Task[None] | None = None


class Batcher(Generic[_Request, _Result]):
    """Passes requests to a blocking function in batches. Those made during one call all go into the next.

    So a result is never older than its request, and no request waits for a thread behind slow tools. The
    function returns one result for each request, in order. A result that is an exception is raised in the
    step that asked. While the database is unreachable, `ask` raises `Deferred`, which costs the step no
    attempt.
    """

    def __init__(self, handle_batch: Callable[[list[_Request]], Sequence[_Result | Exception]]) -> None:
        self._handle_batch = handle_batch
        self._backlogs = PerLoop(_Backlog)

    async def ask(self, request: _Request) -> _Result:
        backlog = self._backlogs.get()
        result: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        backlog.waiting.append((request, result))
        if backlog.task is None or backlog.task.done():
            backlog.task = asyncio.create_task(self._drain(backlog), context=Context())
        return await result

    async def _drain(self, backlog: _Backlog) -> None:
        while backlog.waiting:
            batch = [each for each in backlog.waiting[:_LARGEST_BATCH] if not each[1].done()]
            del backlog.waiting[:_LARGEST_BATCH]
            results = await self._results([request for request, _ in batch]) if batch else []
            for (_, future), result in zip(batch, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, BaseException):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    async def _results(self, requests: list[_Request]) -> Sequence[_Result | BaseException]:
        try:
            return await in_uncounted_thread(self._handle_batch, requests)
        except DATABASE_OUTAGE as error:
            logger.warning("The database did not answer for %d steps: %s", len(requests), error)
            return [Deferred(_OUTAGE_SECONDS) for _ in requests]
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            failure = error if isinstance(error, Exception) else RuntimeError(repr(error))
            return [failure] * len(requests)
