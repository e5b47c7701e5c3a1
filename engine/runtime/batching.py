"""Lets the steps on one loop share a thread and a query, as they share a commit."""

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

_Q = TypeVar("_Q")
_A = TypeVar("_A")
_LARGEST_BATCH = 500
_OUTAGE_SECONDS = 2.0


@dataclass
class _Backlog:
    waiting: list[tuple[Any, asyncio.Future[Any]]] = field(default_factory=list)
    task: asyncio.Task[None] | None = None


class Batcher(Generic[_Q, _A]):
    """Questions asked during one call of a blocking function all go into the next.

    So no answer is older than its question, and none waits for a thread behind slow tools. The function
    returns one answer for each question, in order; an answer that is an exception is raised to its asker.
    While the database is unreachable, askers get `Deferred`, which costs them no attempt.
    """

    def __init__(self, answer_all: Callable[[list[_Q]], Sequence[_A | Exception]]) -> None:
        self._answer_all = answer_all
        self._backlogs = PerLoop(_Backlog)

    async def ask(self, question: _Q) -> _A:
        backlog = self._backlogs.get()
        answer: asyncio.Future[_A] = asyncio.get_running_loop().create_future()
        backlog.waiting.append((question, answer))
        if backlog.task is None or backlog.task.done():
            backlog.task = asyncio.create_task(self._drain(backlog), context=Context())
        return await answer

    async def _drain(self, backlog: _Backlog) -> None:
        while backlog.waiting:
            batch = [each for each in backlog.waiting[:_LARGEST_BATCH] if not each[1].done()]
            del backlog.waiting[:_LARGEST_BATCH]
            answers = await self._answers([question for question, _ in batch]) if batch else []
            for (_, future), answer in zip(batch, answers, strict=True):
                if future.done():
                    continue
                if isinstance(answer, BaseException):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)

    async def _answers(self, questions: list[_Q]) -> Sequence[_A | BaseException]:
        try:
            return await in_uncounted_thread(self._answer_all, questions)
        except DATABASE_OUTAGE as error:
            logger.warning("The database did not answer for %d steps: %s", len(questions), error)
            return [Deferred(_OUTAGE_SECONDS) for _ in questions]
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            failure = error if isinstance(error, Exception) else RuntimeError(repr(error))
            return [failure] * len(questions)
