"""The parts that leases share: tokens, expiry times and renewal.

A lease is an expiry time on a row. A process takes it with an update that only matches a free or expired
row, and moves the time on while it works. If the process dies, the time passes and another takes over.
Each table has its own columns for this, so the queries stay with the code that owns the table.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connections

from engine.runtime import clock


def new_token() -> int:
    """Returns a random number that identifies a lease's owner, and fits a signed 64-bit column."""
    return secrets.randbits(62)


def duration() -> float:
    """Returns the number of seconds for which a lease lasts unless it is renewed."""
    seconds: float = settings.TOOLSNODE_LEASE_SECONDS
    return seconds


def expiry(*, periods: int = 1, at_least: float = 0) -> float:
    """Returns the Unix time at which a lease taken now expires: after `periods`, or `at_least` seconds."""
    return clock.now() + max(periods * duration(), at_least)


def expiry_datetime() -> datetime:
    """Like `expiry`, for a table that stores a datetime."""
    return clock.now_datetime() + timedelta(seconds=duration())


@contextmanager
def renewing(renew: Callable[[], object]) -> Iterator[None]:
    """Calls `renew` on another thread while the block runs, often enough that one call may fail."""
    done = threading.Event()

    def renew_until_done() -> None:
        while not done.wait(duration() / 3):
            with suppress(DatabaseError):
                renew()
            connections.close_all()

    threading.Thread(target=renew_until_done, name="lease-renewal", daemon=True).start()
    try:
        yield
    finally:
        done.set()
