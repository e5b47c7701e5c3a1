"""Hands a large body to the application a piece at a time. Daphne would put all of it in memory at once."""

import asyncio
from typing import IO, Any

LARGE_BYTES = 1024 * 1024
SCOPE_KEY = "toolsnode.large_body"
"""Has the temporary file that Twisted received the body into. Daphne then sends an empty body."""


def with_large_bodies(application: Any) -> Any:
    def call(scope: Any, receive: Any, send: Any) -> Any:
        if body := scope.pop(SCOPE_KEY, None):
            return _call_with(body, application, scope, receive, send)
        return application(scope, receive, send)

    return call


async def _call_with(body: IO[bytes], application: Any, scope: Any, receive: Any, send: Any) -> None:
    async def receive_piece() -> Any:
        if not body.closed and (piece := await asyncio.to_thread(body.read, LARGE_BYTES)):
            return {"type": "http.request", "body": piece, "more_body": True}
        body.close()
        return await receive()

    with body:
        body.seek(0)
        await application(scope, receive_piece, send)
