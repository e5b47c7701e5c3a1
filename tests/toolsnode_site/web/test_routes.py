"""Every route and socket, as each role, an outsider to the queue, scoped tokens, a guest and a visitor."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest
from asgiref.sync import async_to_sync
from django.urls import URLResolver, get_resolver, resolve

from tests.toolsnode_site.web.routes.table import ANYONE, OPERATORS, QUEUE_READERS, ROWS, SOCKETS, STARTER
from tests.toolsnode_site.web.routes.visiting import SAFE, Site
from tests.toolsnode_site.web.routes.world import MARKER
from toolsnode_site.web import sockets
from toolsnode_site.web.api.root import api

TRACEBACK = "most recent call last"
SOME_ID = {
    "guest_attachment",
    "run",
    "failed",
    "test_run",
    "crashed",
    "file",
    "started_file",
    "attachment",
    "unused_attachment",
}


def patterns(found, prefix=""):
    for each in found:
        route = prefix + str(each.pattern).removeprefix("^" if prefix else "")
        yield from patterns(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


def path_of(url):
    uuid = "00000000-0000-0000-0000-000000000000"
    return re.sub(
        r"\$(\w+)", lambda name: uuid if name[1] in SOME_ID else "1", unquote(url.partition("?")[0])
    )


def route_of(row):
    return resolve(path_of(row.url)).route


def operations():
    paths = api.get_openapi_schema()["paths"]
    return {(method.upper(), re.sub(r"\{\w+\}", "{}", path)) for path in paths for method in paths[path]}


@pytest.mark.django_db  # So that it runs in cluster mode too, which has django-rq's routes.
def test_the_table_knows_every_route_operation_and_socket():
    known = {(row.method, route_of(row)) for row in ROWS}
    assert set(patterns(get_resolver().url_patterns)) == {route for _, route in known}
    assert operations() <= {(method, "/" + re.sub(r"<.+?>", "{}", route)) for method, route in known}
    for socket in sockets._patterns:
        assert any(socket.resolve(path_of(url)[1:]) for url in SOCKETS), socket


def test_the_manual_names_every_operation_of_the_api():
    manual = (Path(__file__).parents[3] / "docs" / "api.md").read_text()
    rows = re.findall(r"^\| `([A-Z]+) (/[^`?]*)", manual, re.MULTILINE)
    assert {(method, "/api/v1" + re.sub(r"\{\w+\}", "{}", path)) for method, path in rows} == operations()


def leaks(who, text):
    if MARKER in text and who not in QUEUE_READERS | STARTER:
        yield "saw another queue's data"
    if TRACEBACK in text and who not in OPERATORS:
        yield "saw a traceback"


def faults(who, row, visit, *, listed):
    yield from leaks(who, visit.text)
    if visit.status >= 500 and visit.status != row.status:
        yield "failed"
    elif listed and who not in row.allowed and not visit.refused:
        yield "was let in"
    elif listed and who in row.allowed and (visit.refused or visit.status not in (*range(400), row.status)):
        yield "was refused"
    may_write = listed and who in row.allowed and row.method not in SAFE
    in_vain = who == "outsider" and row.url.endswith(("/bulk/", "/decisions"))
    # A token notes when it was last used, and readiness tries the disk with a session that it then deletes.
    harmless = '"django_session"' if row.url == "/readyz" else "last_used"
    if (in_vain or not may_write) and (writes := [sql for sql in visit.writes if harmless not in sql]):
        yield f"wrote {writes}"


@pytest.mark.timeout(600)  # It makes thousands of requests.
def test_each_route_lets_in_only_those_whose_role_allows_it(transactional_db, users, probe):
    site, wrong, seen = Site(users), [], ""
    listed = {(row.method, route_of(row)) for row in ROWS}
    visits = [(who, row, True) for row in ROWS for who in ANYONE]
    for route, row in {route_of(row): row for row in reversed(ROWS)}.items():
        for method in ("GET", "HEAD", "POST", "DELETE"):
            if (method, route) not in listed:
                visits += [
                    (who, replace(row, method=method), False)
                    for who in ("admin", "outsider", "starter", None)
                ]
    for who, row, is_listed in visits:
        visit = site.visit(who, row)
        seen += visit.text if who == "admin" and "$crashed" in row.url else ""
        for fault in faults(who, row, visit, listed=is_listed):
            wrong.append(f"{row.method} {row.url}: {who} {fault} ({visit.status})")

    async def listen():
        for url, allowed in SOCKETS.items():
            for who in ANYONE:
                message = await site.listen(who, url)
                wrong.extend(f"{url}: {who} {fault}" for fault in leaks(who, message or ""))
                if (message is not None) != (who in allowed):
                    wrong.append(f"{url}: {who} was {'let in' if message else 'refused'}")
            if await site.listen("admin", url, origin="http://localhost:1"):
                wrong.append(f"{url}: another origin was let in")

    async_to_sync(listen)()
    assert not wrong, "\n".join(wrong)
    assert MARKER in seen
    assert TRACEBACK in seen
