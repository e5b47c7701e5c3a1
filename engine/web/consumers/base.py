"""The base class of every live page's socket."""

import asyncio
import copy
import logging
import random
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, QueryDict
from django.utils import translation

from engine.core.errors import ToolsNodeError
from engine.runtime.sign_ins import SignIn
from engine.web.consumers._feed import RenderInterval, subscribe

logger = logging.getLogger(__name__)

DENIED = 4403
RECONNECT = 4000


class LiveConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    """Keeps elements of a page equal to what `render` gives, over htmx's socket.

    Subclasses write `audience`, `topics` and `render`, which may use the database and `self.user`,
    `self.kwargs` (from the route) and `self.query`. A socket gets every fragment when it connects, and
    afterwards those that changed. It holds no database connection in between. Once its session has ended
    or its user has changed, it is sent nothing more. `render` must itself check what the user's row does
    not hold, such as their queues.
    """

    channel_layer_alias = None
    recheck_seconds = 10.0
    interval = RenderInterval()
    user: Any

    def audience(self) -> Hashable:
        """Checks that the user may see this, and returns everything about them that `render` depends on.

        Sockets with the same address and audience share one rendering. Raise a `ToolsNodeError` to refuse.
        It is asked again every `recheck_seconds`, and the socket closes if the answer has changed.
        """
        raise NotImplementedError

    def topics(self) -> Sequence[str]:
        """The `engine.runtime.live` topics on which to render again."""
        raise NotImplementedError

    def render(self) -> Mapping[str, str]:
        """The inner HTML of each live element, by the element's id."""
        raise NotImplementedError

    async def connect(self) -> None:
        self._tasks: list[asyncio.Task[None]] = []
        self.kwargs: dict[str, Any] = self.scope["url_route"]["kwargs"]
        self.query = QueryDict(self.scope["query_string"])
        admitted = await database_sync_to_async(self._admit)()
        if admitted is None:
            await self.close(DENIED)
            return
        await self.accept()
        jobs = (lambda: self._forward(*admitted), lambda: self._recheck(admitted))
        self._tasks = [asyncio.create_task(self._close_after(job)) for job in jobs]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            for task in getattr(self, "_tasks", []):
                task.cancel()

    def _admit(self) -> tuple[Hashable, str, tuple[str, ...], SignIn] | None:
        # The scope's session and user are as old as the socket, so both are read afresh.
        request = HttpRequest()
        request.COOKIES = self.scope["cookies"]
        request.META["HTTP_ACCEPT_LANGUAGE"] = (
            dict(self.scope["headers"]).get(b"accept-language", b"").decode("latin-1")
        )
        store = import_module(settings.SESSION_ENGINE).SessionStore
        request.session = store(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
        user = auth.get_user(request)
        if not user.is_authenticated:
            return None
        # Other sockets may share this one's `render`, so a user whose rights changed must not reach it.
        probe = copy.copy(self) if hasattr(self, "user") else self
        probe.user = user
        language = translation.get_language_from_request(request)
        sign_in = SignIn.of(request.session.session_key or "", user)
        try:
            return probe.audience(), language, tuple(probe.topics()), sign_in
        except ToolsNodeError:
            return None

    async def _forward(
        self, audience: Hashable, language: str, topics: tuple[str, ...], sign_in: SignIn
    ) -> int:
        # Not on the thread that checks users, where a crowd of arrivals would hold up everyone's updates.
        render = database_sync_to_async(translation.override(language)(self.render), thread_sensitive=False)
        key = (self.scope["path"], self.scope["query_string"], audience, language, topics)
        sent: Mapping[str, str] = {}
        with subscribe(key, topics, render, self.interval, sign_in) as (feed, rendered):
            while await rendered.wait() and not feed.broken:
                rendered.clear()
                if sign_in in feed.outdated:
                    return RECONNECT if await database_sync_to_async(self._admit)() else DENIED
                message = "".join(
                    f'<hx-partial hx-target="#{target}" hx-swap="innerMorph">{html}</hx-partial>'
                    for target, html in feed.fragments.items()
                    if sent.get(target) != html
                )
                sent = feed.fragments
                if message:
                    await self.send(message)
        return RECONNECT

    async def _recheck(self, admitted: object) -> int:
        while True:
            await asyncio.sleep(self.recheck_seconds * random.uniform(0.5, 1))
            now = await database_sync_to_async(self._admit)()
            if now != admitted:
                return DENIED if now is None else RECONNECT

    async def _close_after(self, job: Callable[[], Awaitable[int]]) -> None:
        try:
            code = await job()
        except Exception:
            logger.exception("A live page's socket failed, and will reconnect.")
            code = RECONNECT
        for task in self._tasks:
            if task is not asyncio.current_task():
                task.cancel()
        await self.close(code)
