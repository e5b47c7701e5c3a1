"""Runs Daphne in this process, with the runner beside it in embedded mode."""

import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.urls import get_resolver

from engine.runner import start_embedded
from engine.runner.gc_tuning import GarbageMeter, tune_gc
from toolsnode_site.web.backpressure import waiting_for_reader
from toolsnode_site.web.large_bodies import SCOPE_KEY, with_large_bodies

_PAGE_BYTES = 512 * 1024
"""What a page counts as towards a collection, since its context can hold far more than it shows."""


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).split(" (while")[0]
        raise CommandError(f"Cannot listen on {host}:{port}: {reason}. Try another --port.") from None
    listener.setblocking(False)
    # Accepted sockets inherit it. Otherwise a small write can wait 40 ms for the previous one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def serve(listener: socket.socket, ready: Callable[[], None]) -> None:
    """Serves until SIGTERM or Ctrl-C, and then releases the leases of the runs being executed."""
    # Importing Daphne installs Twisted's reactor, which no other command should pay for.
    from daphne.server import Server
    from twisted.internet import reactor

    from toolsnode_site.asgi import application
    from toolsnode_site.web.body_limit import BoundedFactory

    answers = GarbageMeter()

    class Daphne(Server):  # type: ignore[misc]
        def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
            if scope["type"] == "http" and protocol.large_body:
                scope[SCOPE_KEY] = protocol.large_body
            return super().create_application(protocol, scope)

        async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
            # A finished request's response stays in a reference cycle until the next collection.
            answers.add(_bytes_behind(message))
            has_more = message.get("more_body") and protocol.channel
            async with waiting_for_reader(protocol) if has_more else nullcontext():
                await super().handle_reply(protocol, message)

        def kill_all_applications(self) -> object:
            # Daphne's own fails on a connection whose application has ended, and then cancels no other.
            for details in self.connections.values():
                if instance := details.get("application_instance"):
                    instance.cancel()
            return None

    def adopt() -> None:
        reactor.adoptStreamPort(listener.fileno(), listener.family, BoundedFactory(server))
        reactor.callWhenRunning(begin)

    def begin() -> None:
        # The runner starts only once signal handlers are installed, so that a SIGTERM releases its leases.
        if not settings.TOOLSNODE_CLUSTER:
            stack.callback(start_embedded().stop)
        ready()

    get_resolver().url_patterns  # noqa: B018
    connection.close()
    tune_gc()
    server = Daphne(
        with_large_bodies(application), endpoints=[None], ready_callable=adopt, request_buffer_size=65536
    )
    # Daphne insists on an endpoint, but cannot adopt an IPv6 socket through one.
    server.endpoints = []
    with ExitStack() as stack:
        stack.enter_context(listener)
        server.run()
        print("Stopping.", file=sys.stderr)


def _bytes_behind(message: dict[str, Any]) -> int:
    if message["type"] == "http.response.start":
        return _PAGE_BYTES * any(value.startswith(b"text/html") for _, value in message.get("headers", ()))
    return len(message.get("body", b""))
