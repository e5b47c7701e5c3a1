"""Sends a row of the table as somebody, notes what it wrote, and takes that back."""

import json
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from http.cookies import SimpleCookie
from string import Template
from urllib.parse import urlencode

from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from engine.models import TokenRun
from tests.support.accounts import create_token
from tests.support.sockets import cookies_of, open_socket
from tests.toolsnode_site.web.routes import world
from tests.toolsnode_site.web.routes.table import SCOPED
from toolsnode_site.accounts.tokens import authenticate

SAFE = ("GET", "HEAD")


@dataclass
class Visit:
    status: int
    text: str
    refused: bool
    writes: list


class Site:
    def __init__(self, users):
        self.ids = world.build(users)
        self.tokens = {name: create_token(user) for name, user in users.items()}
        self.tokens |= {name: create_token(users["admin"], ["example"], ["payment"]) for name in SCOPED}
        for run in ("run", "crashed"):
            TokenRun.objects.create(run_id=self.ids[run], token=authenticate(self.tokens["starter"]).key)
        self.client = Client(raise_request_exception=False)
        self.cookies = dict.fromkeys([None, *SCOPED], "")
        (browser := Client()).get(self.fill("/answer/$link/"))
        self.tokens["guest"], self.cookies["guest"] = self.ids["link"], cookies_of(browser)
        for name, user in users.items():
            (browser := Client()).force_login(user)
            self.cookies[name] = cookies_of(browser)

    def fill(self, text):
        return Template(text).safe_substitute(self.ids)

    def visit(self, who, row):
        url, body = self.fill(row.url), json.loads(self.fill(json.dumps(row.body or {})))
        by_token = url.startswith(("/api/", "/metrics"))
        headers = self._bearer(who) if (by_token and who) or who in SCOPED else {}
        if url.startswith("/inbox/") and row.method == "POST" and self.cookies[who]:
            headers["HX-Request"] = "true"  # The answer is then the next task itself, not a redirect.
        self.client.cookies = SimpleCookie("" if by_token else self.cookies[who])
        if row.with_file:
            content = (
                encode_multipart(BOUNDARY, body | {"file": ContentFile(b"a", "a.txt")}),
                MULTIPART_CONTENT,
            )
        elif by_token or row.as_json:
            content = json.dumps(body), "application/json"
        else:
            content = urlencode(body), "application/x-www-form-urlencoded"
        jobs = world.jobs() if "/django_rq/" in url else nullcontext()
        with jobs, _noting_writes(undo=row.method not in SAFE) as writes:
            sent = () if row.method in SAFE else content
            response = self.client.generic(row.method, url, *sent, headers=headers)
            text = response.getvalue().decode(errors="replace")
        to_sign_in = "login/?next=" in response.get("Location", "")
        return Visit(
            response.status_code, text, to_sign_in or response.status_code in (401, 403, 404, 405), writes
        )

    async def listen(self, who, path, origin="http://localhost"):
        """The socket's first message, or None if it was refused."""
        headers = self._bearer(who) if who in SCOPED else {}
        async with open_socket(self.fill(path), self.cookies[who], origin=origin, **headers) as socket:
            return socket and await socket.receive_from(20)

    def _bearer(self, who):
        return {"authorization": f"Bearer {self.tokens[who]}"}


@contextmanager
def _noting_writes(undo):
    writes = []

    def note(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        verb = sql.split(None, 1)[0].upper()
        if verb == "INSERT" or (verb in ("UPDATE", "DELETE") and context["cursor"].rowcount):
            writes.append(sql[:60])
        return result

    with connection.execute_wrapper(note):
        if not undo:  # An asynchronous view closes a connection that it finds in a transaction.
            yield writes
            return
        with transaction.atomic():
            yield writes
            transaction.set_rollback(True)
