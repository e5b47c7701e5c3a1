"""Live updates: tells open pages and long polls that something changed.

An update names topics and carries no data, so each listener reads the database and checks its user's access.
Updates can be lost, so listeners are also woken whenever that may have happened, and at intervals.
"""

import asyncio
import logging
import os
import random
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from pathlib import Path
from uuid import UUID, uuid4

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

RUNS = "runs"
"""The topic that is announced when the status of any run changes."""

_GROUP = "changes"
_GATHER_SECONDS = 0.05
_HEAD_START_SECONDS = 0.003
"""A delay before sending, so that workers can start the next steps before pages use the processor."""
_PROBE_SECONDS = 0.5
_RETRY_SECONDS = 3.0
_LONGEST_SILENCE = 40.0
"""Listeners wake at least this often, because an update lost in a crash cannot be detected."""
_log = logging.getLogger("toolsnode.live")


def run_topic(run_id: UUID | str) -> str:
    return f"run:{run_id}"


def ended_or_waiting_topic(run_id: UUID | str) -> str:
    """The topic that is announced when the run has ended, or needs a person."""
    return f"rest:{run_id}"


def announce(*topics: str) -> None:
    """Sends an update once the current transaction has committed. It never blocks, and never raises."""
    transaction.on_commit(lambda: _announcer.add(topics))


class Changes:
    def __init__(self) -> None:
        self.event = asyncio.Event()

    async def wait(self, timeout: float | None = None) -> bool:  # noqa: ASYNC109
        """Waits for an update, and returns whether something may have changed since the last wait."""
        # The jitter keeps pages that were opened together from all querying together.
        silence = _LONGEST_SILENCE * random.uniform(0.5, 1)
        with suppress(TimeoutError):
            async with asyncio.timeout(silence if timeout is None else min(timeout, silence)):
                await self.event.wait()
        changed = self.event.is_set() or timeout is None or timeout > silence
        self.event.clear()
        return changed


@asynccontextmanager
async def watch(*topics: str) -> AsyncIterator[Changes]:
    """Subscribes to these topics for the duration of the block."""
    hub, changes = _Hub.for_running_loop(), Changes()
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
        self._probe = f"probe:{uuid4()}"
        self._probe_returned = True
        fallback = self._probe_redis() if settings.TOOLSNODE_CLUSTER else self._poll_file()
        self._tasks = [self.loop.create_task(work, context=Context()) for work in (self._listen(), fallback)]

    @classmethod
    def for_running_loop(cls) -> "_Hub":
        if cls.current is None or cls.current.loop is not asyncio.get_running_loop():
            cls.current = cls()
        return cls.current

    def _wake(self, topics: Iterable[str]) -> None:
        for topic in self.listeners.keys() & topics:
            for changes in self.listeners[topic]:
                changes.event.set()

    async def _probe_redis(self) -> None:
        """Sends test updates to this process.

        While they are being lost, it wakes all listeners at intervals.
        """
        missed = 0
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            if not self.listeners:
                continue
            if missed and (self._probe_returned or missed % int(_RETRY_SECONDS / _PROBE_SECONDS) == 0):
                self._wake(self.listeners)
            missed = 0 if self._probe_returned else missed + 1
            self._probe_returned = False
            _announcer.add([self._probe])

    async def _poll_file(self) -> None:
        """Watches a file that other processes touch, because the in-memory layer cannot reach them."""
        seen = 0
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            with suppress(OSError):
                if (touched := _changes_file().stat().st_mtime_ns) != seen:
                    seen = touched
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
                    topics = (await layer.receive(channel))["topics"]
                    self._probe_returned |= self._probe in topics
                    self._wake(topics)
            except Exception as error:
                _log.warning("Live updates are down: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)


class _Announcer:
    """Sends the first update at once, and combines those that closely follow it into one."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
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
            else:
                with suppress(OSError):
                    _changes_file().touch()

    def _loop(self) -> asyncio.AbstractEventLoop | None:
        if _Hub.current and _Hub.current.loop.is_running():
            return _Hub.current.loop  # The in-memory channel layer works only on this loop.
        if self._own_loop is None and settings.TOOLSNODE_CLUSTER:
            # This imports native code. If a command exited while the new thread did that, it would abort.
            get_channel_layer()
            self._own_loop = asyncio.new_event_loop()
            threading.Thread(target=self._own_loop.run_forever, name="announcer", daemon=True).start()
        return self._own_loop

    async def _send(self) -> None:
        failed_before, task = False, asyncio.current_task()
        await asyncio.sleep(_HEAD_START_SECONDS)
        while task and not task.cancelling():  # The Redis client can swallow a cancellation.
            with self._lock:
                topics, self._topics = list(self._topics), set()
                if not topics:
                    self._sending_on = None
                    return
            try:
                async with asyncio.timeout(_RETRY_SECONDS):
                    await get_channel_layer().group_send(_GROUP, {"type": "changed", "topics": topics})
            except Exception as error:
                _log.debug("A notice was not sent: %s", error)
                # A connection that was idle through a restart of Redis fails once, and then works.
                if not failed_before:
                    self._topics.update(topics)
                failed_before = True
            else:
                failed_before = False
            await asyncio.sleep(_GATHER_SECONDS)


def _changes_file() -> Path:
    return Path(settings.TOOLSNODE_HOME, "changes")


_announcer = _Announcer()
os.register_at_fork(after_in_child=_announcer.reset)  # A forked process lacks the thread of `_own_loop`.
