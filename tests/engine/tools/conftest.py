import asyncio
import inspect
import json
import socket
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest

from engine import ExecutionContext, ToolError
from engine.core import secrets
from engine.core.definition.schemas import Schema
from engine.credentials import _conceal
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """Even with a broken guard, no test here can look a name up or connect beyond this machine."""
    connect, getaddrinfo = socket.socket.connect, socket.getaddrinfo

    def check(host):
        if host not in (None, "localhost", socket.gethostname()):
            address = ip_address(host.decode() if isinstance(host, bytes) else host)
            assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, host

    def checked_connect(self, address):
        if self.family != socket.AF_UNIX:
            check(address[0])
        return connect(self, address)

    def checked_getaddrinfo(host, *args, **kwargs):
        check(host)
        return getaddrinfo(host, *args, **kwargs)

    monkeypatch.setattr(socket.socket, "connect", checked_connect)
    monkeypatch.setattr(socket, "getaddrinfo", checked_getaddrinfo)


@pytest.fixture(autouse=True)
def _no_secrets_left(monkeypatch):
    monkeypatch.setattr(secrets, "_secrets", [])
    monkeypatch.setattr(secrets, "_weak_secrets", [])
    yield
    _conceal.cache_clear()


@pytest.fixture
def files():
    """A context whose attachments are those of `call`, to attach and read with."""
    return ExecutionContext()


@pytest.fixture
def call(files):
    """Calls a tool, holding its config, input and output to its own schemas."""

    async def call(tool, input=None, /, **config):
        Schema(tool.config_schema).check(config)
        assert list(tool.check_config(config)) == []
        Schema(tool.input_schema or {}).check(input or {})
        context = ExecutionContext(config=config, idempotency_key="key-1", attachments=files.attachments)
        if inspect.iscoroutinefunction(tool.execute):
            output = await tool.execute(input or {}, context)
        else:
            output = await asyncio.to_thread(tool.execute, input or {}, context)
        Schema(tool.output_schema_for(config) or {}).check(output)
        return output

    return call


@pytest.fixture
def failure(call):
    async def failure(tool, input=None, /, **config):
        with pytest.raises(ToolError) as caught:
            await call(tool, input, **config)
        return caught.value

    return failure


class Flows:
    """Runs flows in this process. Each action returns the run once it has ended or needs a person."""

    def __init__(self, api):
        self.api = api

    def run(self, nodes, input=None):
        return self.settle(self.api.start(self.api.publish({"name": "flow", "nodes": nodes}), input))

    def settle(self, run):
        from engine.runner import execute_batch  # Not before Django has been set up.

        def settled():
            execute_batch()
            return self.api.run(run)["status"] not in ("queued", "running")

        until(settled)
        return self.api.run(run)


@pytest.fixture
def flows(transactional_db, api_as, settings, monkeypatch, dead_port):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", "k7-shop-token")
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SMTP", f"smtp://127.0.0.1:{dead_port}")
    return Flows(api_as("admin"))


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        seen = Seen(
            self.command, self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0))
        )
        self.server.seen.append(seen)
        if (reply := self.server.answer(seen)) is None:
            return
        status, headers, body = reply
        if not isinstance(body, bytes):
            headers, body = {"Content-Type": "application/json", **headers}, json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    """Starts a server. Its answer is (status, headers, body), None to hang up, or a function giving one."""
    with ExitStack() as stack:

        def serve(answer=(200, {}, {}), tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.answer = answer if callable(answer) else lambda seen: answer
            server.seen, server.port = [], server.server_address[1]
            server.url = f"http://127.0.0.1:{server.port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield serve


@pytest.fixture
def dead_port():
    """Bound, so that nothing else can take it, but not listening."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
