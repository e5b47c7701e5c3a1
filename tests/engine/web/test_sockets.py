"""The live sockets, through the site's own ASGI application."""

import asyncio
import io

import pytest
from channels.db import database_sync_to_async

from engine.actors import SYSTEM
from engine.runtime import live
from engine.transitions import cancel_run
from engine.uploads.receiving import receive
from engine.web.consumers import LiveConsumer
from engine.web.consumers.runs import RunConsumer
from tests.support.sockets import cookies_of, open_socket

PAUSED = {"ask": {"tool": "probe", "config": {"pause": True}}}


@pytest.fixture
def run(run_of):
    return run_of(PAUSED)


@pytest.fixture
def clients(visit, users):
    return {name: visit(name) for name in [*users, None]}


def connect(client, path):
    return open_socket(path, cookies_of(client))


async def test_each_socket_shows_each_visitor_only_what_is_theirs(run, clients):
    for name, client in clients.items():
        reads = name not in ("outsider", None)
        async with connect(client, f"/ws/runs/{run.id}/") as socket:
            assert bool(socket) == reads, name
            if socket:
                assert ("Cancel run" in await socket.receive_from(10)) == (name in ("admin", "operator"))
        async with connect(client, "/ws/runs/") as socket:
            assert bool(socket) == bool(name)
            if socket:
                assert (str(run.id) in await socket.receive_from(10)) == reads


async def test_the_home_page_and_a_file_are_live_only_for_those_who_read_every_run(run, clients):
    file = await database_sync_to_async(receive)("example", io.BytesIO(b"a\n1\n"), "rows.csv", user=SYSTEM)
    for path in ("/ws/home/", f"/ws/files/{file.id}/"):
        for name, client in clients.items():
            async with connect(client, path) as socket:
                assert bool(socket) == (name in ("admin", "operator", "viewer")), (path, name)
                assert not socket or "card" in await socket.receive_from(10)


async def test_roles_do_not_share_a_rendering(run, clients):
    path = f"/ws/runs/{run.id}/"
    async with connect(clients["operator"], path) as operator, connect(clients["viewer"], path) as viewer:
        assert "Cancel run" in await operator.receive_from(10)
        assert "Cancel run" not in await viewer.receive_from(10)


async def test_a_change_is_rendered_once_for_all_and_no_change_is_not_sent(run, clients, monkeypatch):
    renderings, render = [], RunConsumer.render

    def counted(consumer):
        fragments = render(consumer)
        renderings.append(consumer)
        return fragments

    monkeypatch.setattr(RunConsumer, "render", counted)
    path = f"/ws/runs/{run.id}/"
    async with connect(clients["viewer"], path) as one, connect(clients["viewer"], path) as two:
        for socket in (one, two):
            assert "Waiting" in await socket.receive_from(10)
        before = len(renderings)
        await database_sync_to_async(live.announce)(live.run_topic(run.id))
        async with asyncio.timeout(10):
            while len(renderings) == before:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        await database_sync_to_async(cancel_run)(run.id, user=SYSTEM)
        for socket in (one, two):
            assert "Cancelled" in await socket.receive_from(10)
    assert len(set(renderings)) == 1


@pytest.mark.parametrize(
    ("change", "code"),
    [({"is_active": False}, 4403), ({"role": "viewer"}, 4000), ({"password": "new"}, 4403), (None, 4403)],
    ids=["deactivated", "role changed", "password changed", "signed out"],
)
async def test_a_socket_closes_when_its_user_changes(run, clients, users, monkeypatch, change, code):
    monkeypatch.setattr(LiveConsumer, "recheck_seconds", 0.05)
    user = type(users["operator"]).objects.filter(username="operator")
    async with connect(clients["operator"], f"/ws/runs/{run.id}/") as socket:
        await socket.receive_from(10)
        await database_sync_to_async(
            lambda: user.update(**change) if change else clients["operator"].logout()
        )()
        assert await socket.receive_output(10) == {"type": "websocket.close", "code": code}
