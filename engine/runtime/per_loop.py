"""State that belongs to one event loop. A process may have several, one after another or at once."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class PerLoop(Generic[_T]):
    """One value for each running loop, made on first use."""

    def __init__(self, make: Callable[[], _T]) -> None:
        self._make = make
        # Weak keys would not help, because a semaphore or a future refers to its loop and so keeps it alive.
        self._values: dict[asyncio.AbstractEventLoop, _T] = {}

    def of(self, loop: asyncio.AbstractEventLoop) -> _T | None:
        """Returns the given loop's value, if it has one. Other threads may call this."""
        return self._values.get(loop)

    def get(self) -> _T:
        loop = asyncio.get_running_loop()
        if loop not in self._values:
            for closed in [each for each in list(self._values) if each.is_closed()]:
                self._values.pop(closed, None)
            self._values[loop] = self._make()
        return self._values[loop]
