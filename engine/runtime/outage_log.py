"""Keeps an outage of Redis from flooding the log."""

import logging
import time

from redis import RedisError

_QUIET_SECONDS = 60


class RedisOutageFilter(logging.Filter):
    """Turns the traceback that channels_redis logs each second of an outage into one line a minute."""

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if not isinstance(error, RedisError):
            return True
        if time.monotonic() < self._quiet_until:
            return False
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        record.msg, record.args, record.exc_info = "Live updates are down: %s", (error,), None
        return True
