"""Wake-ups tell runners to check the database now. Losing one is harmless, because runners also poll."""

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
"""The listeners in this process."""

_REDIS_TIMEOUT_SECONDS = 0.5
_log = logging.getLogger("toolsnode.runner")
_skip_publishing_until = 0.0


def wake(run_id: str = "") -> None:
    """Sends a wake-up once the current transaction has committed."""
    transaction.on_commit(
        lambda: _publish(run_id) if settings.TOOLSNODE_CLUSTER else _notify_listeners(run_id)
    )


def relay_forever() -> None:
    """Passes wake-ups from other processes on to this process's listeners."""
    while True:
        try:
            with _client().pubsub(ignore_subscribe_messages=True) as subscription:
                subscription.subscribe(_channel())
                while True:
                    if message := subscription.get_message(timeout=5):
                        _notify_listeners(message["data"].decode())
        except (redis.RedisError, OSError):
            time.sleep(_REDIS_TIMEOUT_SECONDS)


def _notify_listeners(run_id: str) -> None:
    for listener in list(listeners):
        listener(run_id)


def _publish(run_id: str) -> None:
    global _skip_publishing_until
    if time.monotonic() < _skip_publishing_until:
        return
    try:
        _client().publish(_channel(), run_id)
    except (redis.RedisError, OSError) as error:
        # A Redis that hangs must not slow down every request.
        _skip_publishing_until = time.monotonic() + 2
        _log.warning("Workers cannot be woken through Redis, and will find the work themselves: %s", error)


def _channel() -> str:
    # Unlike keys, channels are shared by all the databases of a Redis server, so the name includes the
    # database's number.
    return f"toolsnode:doorbell:{_client().get_connection_kwargs().get('db', 0)}"


@cache
def _client() -> redis.Redis:
    return redis.Redis.from_url(
        settings.REDIS_URL,
        socket_timeout=_REDIS_TIMEOUT_SECONDS,
        socket_connect_timeout=_REDIS_TIMEOUT_SECONDS,
        socket_keepalive=True,
        retry=Retry(NoBackoff(), 1),
    )
