"""A socket to the site's own ASGI application, in pytest's process. It needs `transactional_db`."""

from contextlib import asynccontextmanager

from asgiref.testing import ApplicationCommunicator
from channels.testing import WebsocketCommunicator

from toolsnode_site.asgi import application


class _Socket(WebsocketCommunicator):
    # Channels' own versions stop threads from handing back their connections, which empties the pool.
    send_input = ApplicationCommunicator.send_input
    receive_output = ApplicationCommunicator.receive_output


def cookies_of(client):
    return "; ".join(f"{name}={morsel.value}" for name, morsel in client.cookies.items())


@asynccontextmanager
async def open_socket(path, cookies, **headers):
    """Yields the socket, or None if it was refused."""
    headers = {"host": "localhost", "origin": "http://localhost", "cookie": cookies, **headers}
    encoded = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    socket = _Socket(application, path, encoded)
    accepted, _ = await socket.connect(20)
    yield socket if accepted else None
    await socket.disconnect(timeout=20)
