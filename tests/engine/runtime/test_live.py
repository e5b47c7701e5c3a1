"""Announcing live updates from a process that is about to end."""

import asyncio
import threading
from contextlib import suppress
from types import SimpleNamespace

from engine.runtime import live


def test_the_channel_layer_is_imported_before_a_thread_could_be_cut_off_in_it(settings, monkeypatch):
    settings.TOOLSNODE_CLUSTER, threads = True, []
    monkeypatch.setattr(live._Hub, "current", None)
    monkeypatch.setattr(live, "get_channel_layer", lambda: threads.append(threading.current_thread()))
    monkeypatch.setattr(threading.Thread, "start", lambda thread: threads.append(thread.name))
    live._Announcer()._loop().close()
    assert threads == [threading.current_thread(), "announcer"]


async def test_sending_ends_although_the_redis_client_swallows_its_cancellation(monkeypatch):
    announcer, sent = live._Announcer(), []

    async def group_send(group, message):
        sent.append(message["topics"])
        if len(sent) == 1:
            announcer._topics.add("later")
            asyncio.current_task().cancel()
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0)

    monkeypatch.setattr(live, "get_channel_layer", lambda: SimpleNamespace(group_send=group_send))
    announcer._topics.add("first")
    await asyncio.create_task(announcer._send())
    assert (sent, announcer._topics) == ([["first"]], {"later"})
