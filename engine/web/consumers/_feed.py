"""One watcher and one rendering for all the sockets of a process that show the same thing."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from channels.db import database_sync_to_async

from engine.core.errors import ToolsNodeError
from engine.runtime import live
from engine.runtime.sign_ins import SignIn, outdated

logger = logging.getLogger(__name__)

Render = Callable[[], Awaitable[Mapping[str, str]]]
_outdated = database_sync_to_async(outdated, thread_sensitive=False)


class RenderInterval(NamedTuple):
    """The shortest and the longest time between two renderings."""

    min_seconds: float = 0.08
    max_seconds: float | None = None
    """For a page that also shows what no topic announces, such as the time or the workers."""


class Feed:
    def __init__(self, topics: Sequence[str], render: Render, interval: RenderInterval) -> None:
        self._interval = interval
        self.fragments: Mapping[str, str] = {}
        self.broken = False
        self.listeners: dict[asyncio.Event, SignIn] = {}
        self.outdated: set[SignIn] = set()
        """The sign-ins that have ended or whose user has changed. They must not be sent these fragments."""
        self.joined = asyncio.Event()
        # A context of its own, since the feed outlives the socket that happened to start it.
        self.task = asyncio.create_task(self._run(topics, render), context=contextvars.Context())

    async def _run(self, topics: Sequence[str], render: Render) -> None:
        try:
            async with live.watch(*topics) as changes:
                while True:
                    self.joined.clear()
                    # Whoever joins during a rendering waits for the next: this one may predate their page.
                    listeners, started = list(self.listeners), time.monotonic()
                    fragments = await render()
                    # Checked after the rendering, so that nothing newer than a deactivation is ever sent.
                    self.outdated = await _outdated(set(self.listeners.values()))
                    self.fragments = fragments
                    for listener in listeners:
                        listener.set()
                    # A costly page is rendered less often, so that it cannot take the whole process.
                    await asyncio.sleep(max(self._interval.min_seconds, 2 * (time.monotonic() - started)))
                    await _first(changes.wait(self._interval.max_seconds), self.joined.wait())
        except Exception as error:
            if not isinstance(error, ToolsNodeError):  # A refusal is repeated when they reconnect.
                logger.exception("A live page could not be rendered; its sockets will reconnect.")
            self.broken = True
            for listener in self.listeners:
                listener.set()


_feeds: dict[Hashable, Feed] = {}


@contextmanager
def subscribe(
    key: Hashable, topics: Sequence[str], render: Render, interval: RenderInterval, sign_in: SignIn
) -> Iterator[tuple[Feed, asyncio.Event]]:
    """The key's feed, and an event that is set after each rendering that began after this call."""
    key = (asyncio.get_running_loop(), key)
    if key not in _feeds or _feeds[key].broken:
        _feeds[key] = Feed(topics, render, interval)
    feed, rendered = _feeds[key], asyncio.Event()
    feed.listeners[rendered] = sign_in
    feed.joined.set()
    try:
        yield feed, rendered
    finally:
        del feed.listeners[rendered]
        if not feed.listeners:
            feed.task.cancel()
            if _feeds.get(key) is feed:
                del _feeds[key]


async def _first(*waits: Awaitable[object]) -> None:
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
