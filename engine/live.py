"""Tells open pages and long polls that something changed.

A notice names topics and carries no data, so listeners read the database and check who is asking.
Notices can be lost, as when Redis restarts, so every listener is also woken now and then.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

RUNS = "runs"
"""The status of some run changed."""

_GROUP = "changes"
_GATHER_SECONDS = 0.02
_RESYNC_SECONDS = 3.0
_log = logging.getLogger("toolsnode.live")


def run_topic(run_id: UUID | str) -> str:
    return f"run:{run_id}"


def rest_topic(run_id: UUID | str) -> str:
    """The run has ended, or needs a person."""
    return f"rest:{run_id}"


def announce(*topics: str) -> None:
    """Sends a notice once the current transaction has committed. It never blocks, and never raises."""
    transaction.on_commit(lambda: _announcer.add(topics))


class Changes:
    def __init__(self) -> None:
        self.event = asyncio.Event()

    async def wait(self, timeout: float | None = None) -> bool:  # noqa: ASYNC109
        """Whether something may have changed since the last wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self.event.wait()
        changed = self.event.is_set()
        self.event.clear()
        return changed


@asynccontextmanager
async def watch(*topics: str) -> AsyncIterator[Changes]:
    hub, changes = _Hub.here(), Changes()
    for topic in topics:
        hub.listeners.setdefault(topic, set()).add(changes)
    try:
        yield changes
    finally:
        for topic in set(topics):
            hub.listeners[topic].discard(changes)
            if not hub.listeners[topic]:
                del hub.listeners[topic]


class _Hub:
    """The one subscription of a process, shared by all its listeners."""

    current: "_Hub | None" = None

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.listeners: dict[str, set[Changes]] = {}
        self._tasks = [
            self.loop.create_task(work, context=Context()) for work in (self._listen(), self._resync())
        ]

    @classmethod
    def here(cls) -> "_Hub":
        if cls.current is None or cls.current.loop is not asyncio.get_running_loop():
            cls.current = cls()
        return cls.current

    def _wake(self, topics: Iterable[str]) -> None:
        for topic in self.listeners.keys() & topics:
            for changes in self.listeners[topic]:
                changes.event.set()

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(_RESYNC_SECONDS)
            self._wake(self.listeners)

    async def _listen(self) -> None:
        layer, task = get_channel_layer(), asyncio.current_task()
        # The Redis client can swallow a cancellation, which would keep a loop from ever closing.
        while task and not task.cancelling():
            try:
                channel = await layer.new_channel()
                await layer.group_add(_GROUP, channel)
                self._wake(self.listeners)
                while not task.cancelling():
                    self._wake((await layer.receive(channel))["topics"])
            except Exception as error:
                _log.warning("Live updates are down: %s", error)
                await asyncio.sleep(_RESYNC_SECONDS)


class _Announcer:
    """Sends the first notice at once, and gathers those that follow it closely into one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._topics: set[str] = set()
        self._sending_on: asyncio.AbstractEventLoop | None = None
        self._own_loop: asyncio.AbstractEventLoop | None = None

    def add(self, topics: Iterable[str]) -> None:
        with self._lock:
            if loop := self._loop():
                self._topics.update(topics)
                if self._sending_on is not loop:
                    self._sending_on = loop
                    Context().run(asyncio.run_coroutine_threadsafe, self._send(), loop)

    def _loop(self) -> asyncio.AbstractEventLoop | None:
        if _Hub.current and _Hub.current.loop.is_running():
            return _Hub.current.loop  # The in-memory layer works on no other.
        if self._own_loop is None and settings.TOOLSNODE_CLUSTER:
            self._own_loop = asyncio.new_event_loop()
            threading.Thread(target=self._own_loop.run_forever, name="announcer", daemon=True).start()
        return self._own_loop

    async def _send(self) -> None:
        while True:
            with self._lock:
                topics, self._topics = list(self._topics), set()
                if not topics:
                    self._sending_on = None
                    return
            try:
                async with asyncio.timeout(_RESYNC_SECONDS):
                    await get_channel_layer().group_send(_GROUP, {"type": "changed", "topics": topics})
            except Exception as error:
                _log.debug("A notice was lost: %s", error)
            await asyncio.sleep(_GATHER_SECONDS)


_announcer = _Announcer()
