"""The HTTP client that drives both ToolsNode and Restate.

It shares the machine with the engine that it measures, so it does as little as it can: a general client
spends longer on a request than the servers do.
"""

import asyncio
import json
from contextlib import asynccontextmanager


class Refused(Exception):
    """The server answered with an error status."""


class Client:
    """JSON over HTTP/1.1 on loopback. Each connection stays open, and carries one request at a time."""

    def __init__(self, port, headers, connections):
        headers = {"Host": f"127.0.0.1:{port}", "Accept": "application/json", **headers}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._idle = asyncio.Queue()
        for connection in connections:
            self._idle.put_nowait(connection)

    async def get(self, path):
        return await self._request(f"GET {path} HTTP/1.1\r\n{self._headers}\r\n")

    async def post(self, path, value):
        body = json.dumps(value)
        described = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        return await self._request(f"POST {path} HTTP/1.1\r\n{self._headers}{described}\r\n{body}")

    async def _request(self, text):
        reader, writer = connection = await self._idle.get()
        writer.write(text.encode())
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        body = await _read_body(reader, head)
        self._idle.put_nowait(connection)
        if not head.startswith(b"http/1.1 2"):
            raise Refused(f"{text.splitlines()[0]}: {head.splitlines()[0].decode()}: {body.decode()}")
        return json.loads(body or b"null")


async def _read_body(reader, head):
    if length := head.partition(b"\r\ncontent-length:")[2]:
        return await reader.readexactly(int(length.partition(b"\r\n")[0]))
    chunks = []
    while size := int(await reader.readline(), 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(chunks)


@asynccontextmanager
async def connect(port, *, connections=1, headers=None):
    opened = [await asyncio.open_connection("127.0.0.1", port) for _ in range(connections)]
    try:
        yield Client(port, headers or {}, opened)
    finally:
        for _, writer in opened:
            writer.close()
