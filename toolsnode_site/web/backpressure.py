"""Makes a response wait for its reader. Daphne would buffer a whole download for a slow one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any


class _Producer:
    """Twisted's `IPushProducer`. It is paused while the connection's write buffer is full."""

    def __init__(self) -> None:
        self.may_write = asyncio.Event()
        self.may_write.set()
        self.pauseProducing = self.may_write.clear
        self.resumeProducing = self.stopProducing = self.may_write.set


@asynccontextmanager
async def waiting_for_reader(request: Any) -> AsyncIterator[None]:
    """If the block's writes fill the buffer, waits until that is empty or the client has gone."""
    producer = _Producer()
    request.registerProducer(producer, streaming=True)
    try:
        yield
        await producer.may_write.wait()
    finally:
        if request.channel:
            request.unregisterProducer()
