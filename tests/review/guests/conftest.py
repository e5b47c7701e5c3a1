import re

import pytest

from tests.support.receivers import mailbox, send  # noqa: F401

ADDRESS = "supplier@example.com"


def link_in(email):
    return re.search(r"http://[^/]+(/answer/\w+/)", email.get_content())[1]


@pytest.fixture
def newest_link(mailbox, send):  # noqa: F811
    def newest_link():
        send()
        return link_in(mailbox[-1][1])

    return newest_link


@pytest.fixture
def ask(pause, newest_link):
    """Pauses a run for the guest, and returns its task and the path of the link in their email."""

    def ask(input=None, review=None, **node):
        task = pause(input, review={"guest": ADDRESS, **(review or {})}, **node)
        return task, newest_link()

    return ask


@pytest.fixture
def guest():
    from django.test import Client

    return Client(enforce_csrf_checks=True)
