import pytest
from channels.testing import WebsocketCommunicator
from django.test import Client
from django.utils.translation import gettext

from engine.consumers.runs import RunsConsumer
from toolsnode_site.asgi import application


@pytest.fixture
def chinese_cookies(transactional_db, users):
    client = Client()
    client.force_login(users["viewer"])
    assert client.post("/language/", {"language": "zh-hans", "next": "https://example.com/"}).url == "/"
    return "; ".join(f"{name}={morsel.value}" for name, morsel in client.cookies.items()).encode()


async def test_a_socket_speaks_the_language_that_was_chosen(chinese_cookies, monkeypatch):
    monkeypatch.setattr(RunsConsumer, "render", lambda self: {"word": gettext("Password")})
    headers = {b"host": b"localhost", b"origin": b"http://localhost", b"accept-language": b"en"}
    socket = WebsocketCommunicator(application, "/ws/runs/", [*headers.items(), (b"cookie", chinese_cookies)])
    await socket.connect(10)
    assert "密码" in await socket.receive_from(10)
    await socket.disconnect(timeout=10)
