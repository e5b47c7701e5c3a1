"""A number of places, such as threads or connections, that flows share so that none can shut another out."""

import asyncio
from collections import OrderedDict

_LARGEST_RESERVE = 8


class FairPool:
    """Like a semaphore, for one event loop.

    Calls that hang can take every place and never give one back. So a flow that holds less than its reserve
    gets a place even when the pool is full, and a freed place goes to the waiting flow that holds the fewest.
    """

    def __init__(self, size: int) -> None:
        self.size, self.in_use = size, 0
        self._reserve = max(1, min(size // 16, _LARGEST_RESERVE))
        self._held: dict[str, int] = {}
        self._waiting: dict[str, OrderedDict[asyncio.Future[None], None]] = {}

    @property
    def is_full(self) -> bool:
        return self.in_use >= self.size

    def has_room(self, flow: str) -> bool:
        return self.in_use < self.size or self._held.get(flow, 0) < self._reserve

    def take(self, flow: str) -> None:
        """Takes a place at once, whether or not there is room."""
        self.in_use += 1
        self._held[flow] = self._held.get(flow, 0) + 1

    async def acquire(self, flow: str) -> None:
        if self.has_room(flow):
            self.take(flow)
            return
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(flow, OrderedDict())[granted] = None
        try:
            await granted
        except asyncio.CancelledError:
            if granted.cancelled():
                self._stop_waiting(flow, granted)
            else:
                self.release(flow)
            raise

    def release(self, flow: str) -> None:
        self.in_use -= 1
        self._held[flow] -= 1
        if not self._held[flow]:
            del self._held[flow]
        while self._waiting:
            flow = min(self._waiting, key=lambda each: self._held.get(each, 0))
            if not self.has_room(flow):
                return
            granted = next(iter(self._waiting[flow]))
            self._stop_waiting(flow, granted)
            if not granted.cancelled():
                self.take(flow)
                granted.set_result(None)

    def _stop_waiting(self, flow: str, granted: asyncio.Future[None]) -> None:
        if waiting := self._waiting.get(flow):
            waiting.pop(granted, None)
            if not waiting:
                del self._waiting[flow]
