"""Wake-ups tell runners to check the database now. Losing one is harmless, because runners also poll."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache, partial

import redis
from django.conf import settings
from django.db import transaction
from redis.backoff import NoBackoff
from redis.connection import ConnectionInterface
from redis.retry import Retry

Listener = Callable[[str], None]
"""Called with the id of a run that someone has just changed, or with "" for any due work."""

listeners: list[Listener] = []
"""The listeners in this process."""

_REDIS_TIMEOUT_SECONDS = 2.0
_RETRY_SECONDS = 0.5
_MOST_UNANSWERED = 100
"""So few messages fit a socket's buffer, so sending never has to wait for Redis to read them."""
_log = logging.getLogger("toolsnode.runner")


def wake(run_id: str = "") -> None:
    """Sends a wake-up once the current transaction has committed. It never waits for Redis."""
    transaction.on_commit(
        partial(_publisher.publish if settings.TOOLSNODE_CLUSTER else _notify_listeners, run_id)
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
            time.sleep(_RETRY_SECONDS)


def _notify_listeners(run_id: str) -> None:
    for listener in list(listeners):
        listener(run_id)


class _Publisher:
    """Writes to an open connection, and reads the replies later. Another thread opens the connection."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._connection: ConnectionInterface | None = None
        self._connecting = False
        self._unanswered = 0

    def publish(self, run_id: str) -> None:
        with self._lock:
            if self._connection is not None:
                try:
                    self._send(self._connection, run_id)
                    return
                except (redis.RedisError, OSError):
                    self._connection.disconnect()  # type: ignore[no-untyped-call]
                    self._connection = None
            if not self._connecting:
                self._connecting = True
                threading.Thread(target=self._connect, name="wake-ups", daemon=True).start()

    def _send(self, connection: ConnectionInterface, run_id: str) -> None:
        connection.send_command("PUBLISH", _channel(), run_id)  # type: ignore[no-untyped-call]
        self._unanswered += 1
        while self._unanswered and connection.can_read(0):
            connection.read_response()
            self._unanswered -= 1
        if self._unanswered > _MOST_UNANSWERED:
            raise redis.TimeoutError

    def _connect(self) -> None:
        """Tries until it succeeds, and then sends one wake-up in place of those that were dropped."""
        pool, warned = _client().connection_pool, False
        while True:
            connection = pool.connection_class(**pool.connection_kwargs)
            try:
                connection.send_command("PUBLISH", _channel(), "")
                connection.read_response()
                break
            except (redis.RedisError, OSError) as error:
                connection.disconnect()
                if not warned:
                    _log.warning("Redis cannot wake the workers, so they find the work themselves: %s", error)
                warned = True
                time.sleep(_RETRY_SECONDS)
        with self._lock:
            self._connection, self._connecting, self._unanswered = connection, False, 0


@cache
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
        retry=Retry(NoBackoff(), 0),
    )


_publisher = _Publisher()
os.register_at_fork(after_in_child=_publisher.reset)
