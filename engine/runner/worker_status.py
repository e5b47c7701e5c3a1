"""Finds out which workers are alive, for display on pages and in commands."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

from engine.runtime import wakeups

SILENT_SECONDS = 12
"""A worker whose last heartbeat is older than this counts as gone."""
_FRESH_SECONDS = 2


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
    """Returns the workers' status, at most two seconds old.

    It never raises, and does not wait long for Redis.
    """
    if not settings.TOOLSNODE_CLUSTER:
        return WorkerStatus(embedded=bool(wakeups.listeners))
    return _registered(time.monotonic() // _FRESH_SECONDS)


@lru_cache(1)
def _registered(period: float) -> WorkerStatus:
    from rq import SimpleWorker

    try:
        found = SimpleWorker.all(connection=_client())
    except (redis.RedisError, OSError):
        return WorkerStatus(redis_is_down=True)
    now = datetime.now(UTC)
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
