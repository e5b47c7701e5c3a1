"""Lets concurrent API requests share one call of a blocking function, and so one thread and one commit."""

import asyncio
from collections.abc import Callable, Sequence
from contextvars import Context
from typing import Generic, TypeVar

from asgiref.sync import sync_to_async
from django.db import close_old_connections

from engine.runtime.request_threads import request_thread

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")
LARGEST_GROUP = 250
PATIENCE_SECONDS = 0.5
"""How long one call may hold up the next. A call on a dead connection can hang for minutes."""


class Gatherer(Generic[_Request, _Result]):
    """A request that comes alone is passed on at once. Those that come during a call all go into the next.

    The function returns one result for each request, in order. What it raises is raised in all of them.
    """

    def __init__(self, handle_group: Callable[[list[_Request]], Sequence[_Result]]) -> None:
        self._handle_group = handle_group
        self._waiting: list[tuple[_Request, asyncio.Future[_Result]]] = []
        self._newest_call: asyncio.Task[None] | None = None
        self._calls: set[asyncio.Task[None]] = set()
        """Keeps them alive, since an event loop refers to its tasks only weakly."""

    def ask(self, request: _Request) -> asyncio.Future[_Result]:
        result: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, result))
        if self._newest_call is None:
            self._call_next(after=None)
        return result

    def _call_next(self, after: asyncio.Task[None] | None) -> None:
        if after is not self._newest_call:
            return
        self._newest_call = None
        if self._waiting:
            self._newest_call = call = asyncio.create_task(self._call(), context=Context())
            self._calls.add(call)
            call.add_done_callback(self._calls.remove)

    async def _call(self) -> None:
        this = asyncio.current_task()
        group, self._waiting = self._waiting[:LARGEST_GROUP], self._waiting[LARGEST_GROUP:]
        overdue = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._call_next, this)
        try:
            async with request_thread():
                results = await sync_to_async(self._in_thread)([request for request, _ in group])
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:
            for _, future in group:
                if not future.done():
                    future.set_exception(error)
        finally:
            overdue.cancel()
            self._call_next(after=this)

    def _in_thread(self, requests: list[_Request]) -> Sequence[_Result]:
        try:
            return self._handle_group(requests)
        finally:
            close_old_connections()
