"""An HTTP/1.1 connection, for one exchange at a time.

httpx's own transport, with its pool and its locks, takes several times as long as the rest of a step.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from typing import NamedTuple

import h11
import httpx

from engine.net.upload import Upload

_CONNECT_SECONDS = 10.0
_MOST_HEADER_BYTES = 100 * 1024
_MOST_UNREAD_BYTES = 1024 * 1024


class Outgoing(NamedTuple):
    method: str
    target: bytes
    headers: httpx.Headers
    body: bytes | Upload


class Connection(asyncio.Protocol):
    """Its methods raise `OSError` or `h11.ProtocolError`. Iterating over it gives the response's body."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MOST_HEADER_BYTES)
        self._arrived = asyncio.Event()
        self._error: Exception | None = None
        self._is_lost = self._is_idle = self._is_writing_paused = False
        self._unread_bytes = 0
        self.has_heard = False
        """Whether the server has sent anything in the current exchange."""

    @classmethod
    async def open(cls, address: str, port: int, host: str, tls: ssl.SSLContext | None) -> "Connection":
        """With `tls`, the certificate must be that of `host`. If this raises, no request was sent."""
        async with asyncio.timeout(_CONNECT_SECONDS):
            transport, connection = await asyncio.get_running_loop().create_connection(
                cls, address, port, ssl=tls, server_hostname=host if tls else None
            )
        connection._transport = transport
        return connection

    async def send(self, request: Outgoing) -> tuple[int, httpx.Headers]:
        """Returns the response's status and headers, once they have arrived."""
        if self._transport.is_closing():
            raise ConnectionError("The server closed the connection.")
        self._is_idle = False
        head = h11.Request(method=request.method, target=request.target, headers=request.headers.raw)
        response = None
        if isinstance(request.body, Upload):
            self._write(head)
            response = await self._upload(request.body)
        else:
            self._write(head, h11.Data(request.body), h11.EndOfMessage())
        while response is None:
            if isinstance(event := await self._next_event(), h11.Response):  # And not such as 100 Continue.
                response = event
        return response.status_code, httpx.Headers(response.headers.raw_items())

    def _write(self, *events: h11.Event) -> None:
        self._transport.write(b"".join(self._http.send(each) or b"" for each in events))

    async def _upload(self, body: Upload) -> h11.Response | None:
        """Sends no faster than the server reads. Returns the response, if that came before the body's end.

        A refusal or a redirect ends the upload. An early success counts only if the rest can be sent.
        """
        chunks, response = body.chunks(), None
        while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
            while True:
                self._arrived.clear()
                response = response or self._early_response()
                if response and response.status_code >= 300:
                    return response
                if self._is_lost:
                    raise self._error or ConnectionError(
                        "The server closed the connection during the upload."
                    )
                if not self._is_writing_paused:
                    break
                await self._arrived.wait()
            self._write(h11.Data(chunk))
        self._http.send(h11.EndOfMessage())  # This checks the length, and gives nothing more to write.
        return response

    def _early_response(self) -> h11.Response | None:
        while isinstance(event := self._http.next_event(), h11.InformationalResponse):
            pass
        return event if isinstance(event, h11.Response) else None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next_event(), h11.Data):
            yield bytes(event.data)

    def start_next_exchange(self) -> bool:
        """Returns False if the reply was not read whole, or the server will not take another request."""
        is_done = self._http.our_state is self._http.their_state is h11.DONE
        if not is_done or self._is_lost or self._http.trailing_data[0]:
            return False
        self._http.start_next_cycle()
        self._resume_reading()
        self.has_heard, self._is_idle = False, True
        return True

    def close(self) -> None:
        self._transport.abort()

    async def _next_event(self) -> object:
        """A reply that arrived whole counts, even if the connection broke afterwards."""
        while (event := self._http.next_event()) is h11.NEED_DATA:
            if self._error:
                raise self._error
            if self._is_lost and self._http.their_state is h11.SEND_RESPONSE:
                raise ConnectionError("The server closed the connection without a reply.")
            if self._is_lost:
                self._http.receive_data(b"")  # This ends a body of no stated length, and fails any other.
            else:
                self._resume_reading()
                await self._arrived.wait()
                self._arrived.clear()
        return event

    def _resume_reading(self) -> None:
        was_paused, self._unread_bytes = self._unread_bytes > _MOST_UNREAD_BYTES, 0
        if was_paused:
            self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        if self._is_idle:  # Such as a 408, which the next request would take for its own reply.
            self.close()
        elif data:
            self.has_heard = True
            self._http.receive_data(data)
            self._unread_bytes += len(data)
            if self._unread_bytes > _MOST_UNREAD_BYTES:  # The server is faster than the disk.
                self._transport.pause_reading()
        self._arrived.set()

    def pause_writing(self) -> None:
        self._is_writing_paused = True

    def resume_writing(self) -> None:
        self._is_writing_paused = False
        self._arrived.set()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._is_lost:
            self._is_lost, self._error = True, exc
        self._arrived.set()
