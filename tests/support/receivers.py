"""Fixtures that send the outbox's messages, and receive them on loopback."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.support.processes import free_port


class Receiver(ThreadingHTTPServer):
    """Keeps what it is sent. It answers with `status`, once `open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests, self.status = f"http://127.0.0.1:{self.server_port}/in", [], 204
        self.open, self.react = threading.Event(), lambda body: None
        self.open.set()

    @property
    def bodies(self):
        return [json.loads(body) for body, _ in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((body, dict(self.headers)))
        self.server.open.wait()
        self.server.react(json.loads(body))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receive(settings):
    settings.TOOLSNODE_HTTP_ALLOW, settings.TOOLSNODE_BASE_URL = ["127.0.0.1"], "http://testserver"
    started = []

    def start():
        started.append(server := Receiver())
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return server

    yield start
    for server in started:
        server.open.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def receiver(receive):
    return receive()


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"


@pytest.fixture
def mailbox(monkeypatch, settings):
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port(), server_hostname="mail.test")
    server.start()
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SMTP", f"smtp://127.0.0.1:{server.port}")
    monkeypatch.setattr("socket.getfqdn", lambda: "client.test")
    settings.TOOLSNODE_EMAIL_FROM, settings.TOOLSNODE_BASE_URL = "flows@example.com", "http://testserver"
    yield server.handler
    server.stop()


@pytest.fixture
def send(transactional_db):
    """One round of the chores that gather and send."""
    from engine.outbox.sending import dispatch
    from review.notices.digests import gather

    def send():
        gather()
        for thread in dispatch():
            thread.join()

    return send


@pytest.fixture
def channel(transactional_db):
    from review.notices.models import Channel
    from review.tasks.queues import ensure_queues

    def add(address, kind="webhook", queue="default", **fields):
        ensure_queues([queue])
        return Channel.objects.create(queue_id=queue, kind=kind, address=address, **fields)

    return add
