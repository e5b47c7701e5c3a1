"""The database's clock, for every time that one process stores and another compares: leases and due times.

A query for each reading would be too slow. So each process counts time with a timer that nobody can set, and
the PostgreSQL backend compares that with the database's clock about once a second. SQLite runs on this host,
so there the host's clock is the database's.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

_COMPARE_SECONDS = 1.0
_TIMER = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
"""On Linux, only CLOCK_BOOTTIME goes on counting while the host is suspended."""

_offset: float | None = None
"""The database's time minus the timer's. It is None until they have been compared."""
_compare_at = 0.0


def now() -> float:
    """The Unix time by the database's clock, to within one round trip. It makes no query."""
    return time.time() if _offset is None else time.clock_gettime(_TIMER) + _offset


def now_datetime() -> datetime:
    return datetime.fromtimestamp(now(), UTC)


def synchronize(read_database_time: Callable[[], float]) -> None:
    """Compares with the database's clock, unless that was done less than a second ago."""
    global _offset, _compare_at
    sent = time.clock_gettime(_TIMER)
    if sent < _compare_at:
        return
    database_time = read_database_time()
    received = time.clock_gettime(_TIMER)
    # The database read its clock at some moment between the two. An offset that fits this is kept, so that
    # a slow answer cannot make the time less exact, or turn it back.
    offset = now() - time.clock_gettime(_TIMER) if _offset is None else _offset
    _offset = min(max(offset, database_time - received), database_time - sent)
    _compare_at = received + _COMPARE_SECONDS
