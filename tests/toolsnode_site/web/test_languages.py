import pytest
from django.template import Context, Template
from django.test import Client
from django.utils import translation
from django.utils.translation import gettext

from engine.web.consumers.runs import RunsConsumer
from tests.support.sockets import cookies_of, open_socket


@pytest.fixture
def chinese_cookies(transactional_db, users):
    client = Client()
    client.force_login(users["viewer"])
    assert client.post("/language/", {"language": "zh-hans", "next": "https://example.com/"}).url == "/"
    return cookies_of(client)


async def test_a_socket_speaks_the_language_that_was_chosen(chinese_cookies, monkeypatch):
    monkeypatch.setattr(RunsConsumer, "render", lambda self: {"word": gettext("Password")})
    async with open_socket("/ws/runs/", chinese_cookies, accept_language="en") as socket:
        assert "密码" in await socket.receive_from(10)


def test_large_numbers_are_grouped_in_chinese_but_ids_are_not():
    with translation.override("zh-hans"):
        drawn = Template("{% load humanize %}{{ n|intcomma }} {{ n }}").render(Context({"n": 4149220}))
    assert drawn == "4,149,220 4149220"
