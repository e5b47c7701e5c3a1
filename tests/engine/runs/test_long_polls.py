"""Requests with `?wait=`, through the handler that the server uses."""

import asyncio
import threading

import httpx
from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async
from django.db import connection

from engine.models import Run
from engine.runtime import live
from engine.runtime.request_threads import MOST_IDLE_THREADS
from engine.web.api import long_polls
from tests.support.accounts import create_token
from tests.support.waiting import until
from toolsnode_site.web.api.handler import ApiHandler

CLIENTS = 3 * MOST_IDLE_THREADS


def api_threads():
    return sum(each.name.startswith("api") for each in threading.enumerate())


def test_waiting_requests_hold_no_thread_or_connection_and_share_their_queries(
    transactional_db, api_as, users, monkeypatch
):
    api, token = api_as("admin"), create_token(users["admin"])
    run = api.start(api.publish("{name: idle, nodes: {say: {tool: echo}}}"))
    asked_together = []

    def read_statuses(run_ids):
        asked_together.append(len(run_ids))
        return long_polls._read_statuses(run_ids)

    monkeypatch.setattr(long_polls._statuses, "_handle_batch", read_statuses)

    def check_while_they_wait():
        until(lambda: CLIENTS in asked_together, "one query for all the requests")
        until(lambda: api_threads() <= MOST_IDLE_THREADS, "the threads to be given back")
        if connection.vendor == "postgresql":
            stats = connection.pool.get_stats
            until(lambda: stats()["pool_size"] - stats()["pool_available"] <= 1, "free connections")

    def cancel_without_an_update():
        Run.objects.update(status="cancelled")

    async def wait_together():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(ApiHandler()),
            base_url="http://testserver/api/v1",
            headers={"Authorization": f"Bearer {token}"},
        ) as client:
            replies = asyncio.gather(*(client.get(f"/runs/{run['id']}?wait=60") for _ in range(CLIENTS)))
            await sync_to_async(check_while_they_wait, thread_sensitive=False)()
            assert not replies.done()
            await database_sync_to_async(cancel_without_an_update)()
            return await replies

    assert [each.json()["status"] for each in asyncio.run(wait_together())] == ["cancelled"] * CLIENTS
    assert not live._Hub.current.listeners
