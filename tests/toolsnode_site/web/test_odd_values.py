"""No value in an address, a query or a body makes any route fail."""

import logging
import re
from dataclasses import replace
from urllib.parse import quote

from asgiref.sync import async_to_sync

from tests.toolsnode_site.web.routes.table import ROWS, SOCKETS
from tests.toolsnode_site.web.routes.visiting import Site

TEXTS = ["a\0b", "9" * 30]
VALUES = ["a\0b", "\ud800", 10**400, float("nan"), None, [10**30], {"a\0\ud800": "a"}]
# The ids and names in a path, and the values in a query.
PLACES = re.compile(r"\$\w+|(?<==)[^&]*|(?<=/)(?:example|post|sorting|ask|output|1)(?=/|$)")


def odd_urls(url):
    for place in PLACES.finditer(url):
        for text in TEXTS:
            yield url[: place.start()] + quote(text) + url[place.end() :]


def odd_rows(row):
    yield from (replace(row, url=url) for url in odd_urls(row.url))
    for key in row.body or {}:
        for value in VALUES if row.as_json or row.url.startswith("/api/") else TEXTS:
            yield replace(row, body=row.body | {key: value})


def test_no_odd_value_gets_a_server_error(transactional_db, users, probe, caplog):
    site, failed = Site(users), []
    for row in (odd for each in ROWS if "/django_rq/" not in each.url for odd in odd_rows(each)):
        caplog.clear()
        if site.visit("admin", row).status >= 500:
            causes = [repr(each.exc_info[1])[:90] for each in caplog.records if each.exc_info]
            failed.append(f"{row.method} {row.url[:90]} {ascii(row.body)[:90]} {causes}")
    assert not failed, "\n".join(failed)


def test_a_socket_survives_an_odd_query_and_refuses_an_odd_id(transactional_db, users, probe, caplog):
    site = Site(users)

    async def is_answered(url):
        return bool(await site.listen("admin", url))

    async def listen():
        for url in ("/ws/runs/?flow=&status=&cursor=", "/ws/inbox/?queue=&flow=&q=&cursor=", *SOCKETS):
            assert await is_answered(url) == (url != "/ws/nothing/"), url
            for odd in odd_urls(url):
                answered = await is_answered(odd)
                if not odd.startswith("/ws/inbox/?"):  # The inbox checks its filters, and refuses some.
                    assert answered == (odd.partition("?")[0] == url.partition("?")[0]), odd

    async_to_sync(listen)()
    # A consumer that fails logs the error and closes its socket, and raises nothing.
    assert [each.getMessage() for each in caplog.records if each.levelno >= logging.ERROR] == []
