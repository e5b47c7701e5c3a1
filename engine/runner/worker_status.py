"""Finds out which workers are alive, for display on pages and in commands."""

import math
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from functools import cache

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

from engine.runtime import clock, wakeups

SILENT_SECONDS = 12
"""A worker whose last heartbeat is older than this counts as gone."""
_FRESH_SECONDS = 2
_WAIT_SECONDS = 0.25


@dataclass(frozen=True, order=True)
class Worker:
    host: str
    pid: int
    busy: bool
    since: datetime | None


@dataclass(frozen=True)
class WorkerStatus:
    workers: tuple[Worker, ...] = ()
    embedded: bool = False
    """Whether this process executes runs itself."""
    redis_is_down: bool = False

    @property
    def is_alive(self) -> bool:
        return self.embedded or bool(self.workers)


def current_worker_status() -> WorkerStatus:
    """Returns the workers' status, about two seconds old at most. It never raises."""
    if not settings.TOOLSNODE_CLUSTER:
        return WorkerStatus(embedded=bool(wakeups.listeners))
    return _latest.get()


class _LatestStatus:
    """Asks Redis on another thread, so that no page waits long for one that hangs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._status: WorkerStatus | None = None
        self._fresh_until = 0.0
        self._asking: threading.Thread | None = None

    def get(self) -> WorkerStatus:
        with self._lock:
            if time.monotonic() >= self._fresh_until:
                self._fresh_until = math.inf
                self._asking = threading.Thread(target=self._ask, name="worker-status", daemon=True)
                self._asking.start()
        if self._asking and not (self._status and self._status.redis_is_down):
            self._asking.join(_WAIT_SECONDS if self._status else None)
        return self._status or WorkerStatus(redis_is_down=True)

    def _ask(self) -> None:
        try:
            self._status = _registered()
        finally:
            self._fresh_until = time.monotonic() + _FRESH_SECONDS


_latest = _LatestStatus()


def _registered() -> WorkerStatus:
    from rq import SimpleWorker

    try:
        found = SimpleWorker.all(connection=_client())
    except (redis.RedisError, OSError):
        return WorkerStatus(redis_is_down=True)
    now = clock.now_datetime()
    workers = [
        Worker(each.hostname or "", each.pid or 0, each.get_state() == "busy", each.birth_date)
        for each in found
        if each.last_heartbeat and (now - each.last_heartbeat).total_seconds() < SILENT_SECONDS
    ]
    return WorkerStatus(tuple(sorted(workers)))


@cache
def _client() -> redis.Redis:
    return redis.Redis.from_url(
        settings.REDIS_URL, socket_timeout=0.5, socket_connect_timeout=0.5, retry=Retry(NoBackoff(), 1)
    )
