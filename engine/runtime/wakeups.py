"""Tells runners to look at the database now. A ring may be lost: they also look by themselves."""

import logging
import time
from collections.abc import Callable
from functools import cache

import redis
from django.conf import settings
from django.db import transaction
from redis.backoff import NoBackoff
from redis.retry import Retry

Listener = Callable[[str], None]
"""Called with the id of a leased run that was changed under its worker, or with "" for due work."""

listeners: list[Listener] = []
"""Those in this process."""

_PATIENCE_SECONDS = 0.5
_log = logging.getLogger("toolsnode.runner")
_silent_until = 0.0


def wake(run_id: str = "") -> None:
    """Rings once the current transaction has committed."""
    transaction.on_commit(lambda: _publish(run_id) if settings.TOOLSNODE_CLUSTER else _tell(run_id))


def relay_forever() -> None:
    """Passes the rings of other processes on to this one's listeners."""
    while True:
        try:
            with _client().pubsub(ignore_subscribe_messages=True) as subscription:
                subscription.subscribe(_channel())
                while True:
                    if message := subscription.get_message(timeout=5):
                        _tell(message["data"].decode())
        except (redis.RedisError, OSError):
            time.sleep(_PATIENCE_SECONDS)


def _tell(run_id: str) -> None:
    for listener in list(listeners):
        listener(run_id)


def _publish(run_id: str) -> None:
    global _silent_until
    if time.monotonic() < _silent_until:
        return
    try:
        _client().publish(_channel(), run_id)
    except (redis.RedisError, OSError) as error:
        # A Redis that hangs must not slow down every request.
        _silent_until = time.monotonic() + 2
        _log.warning("Workers cannot be woken through Redis, and will find the work themselves: %s", error)


def _channel() -> str:
    # Channels are not kept apart by Redis database, as keys are.
    return f"toolsnode:doorbell:{_client().get_connection_kwargs().get('db', 0)}"


@cache
def _client() -> redis.Redis:
    return redis.Redis.from_url(
        settings.REDIS_URL,
        socket_timeout=_PATIENCE_SECONDS,
        socket_connect_timeout=_PATIENCE_SECONDS,
        socket_keepalive=True,
        retry=Retry(NoBackoff(), 1),
    )
