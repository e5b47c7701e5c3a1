"""Whether this process can do its work just now."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import Error, ProgrammingError, connection, transaction
from django.utils import timezone
from redis import Redis, RedisError

from toolsnode_site.operations.database import is_behind, newer_migrations
from toolsnode_site.operations.storage_readiness import storage_is_usable

logger = logging.getLogger(__name__)

_SQLITE_PROBE_BYTES = 32_768
"""The size of the test write: more than a small run's commit needs."""


class _OtherVersion(Exception):
    pass


def readiness() -> dict[str, bool]:
    """Each check's result. Anyone may ask, so the reasons go to the log."""
    answers = _passes(_ask_database)
    results = {
        "database": answers and _passes(lambda: _write_to_database(int(time.monotonic()))),
        "migrations": answers and _passes(_check_migrations),
    }
    if settings.TOOLSNODE_CLUSTER:
        results["redis"] = _passes(_write_to_redis)
    if results["migrations"] and (usable := storage_is_usable()) is not None:
        results["storage"] = usable
    return results


@cache
def redis_client() -> Redis:
    """A Redis client that gives up soon on a server that has stopped answering."""
    return Redis.from_url(settings.REDIS_URL, socket_connect_timeout=1, socket_timeout=2)


def _passes(check: Callable[[], object]) -> bool:
    try:
        check()
    except (Error, RedisError, _OtherVersion) as error:
        logger.warning("Not ready: %s", str(error).strip())
        return False
    return True


def _ask_database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


@lru_cache(1)
def _write_to_database(second: int) -> None:
    """Tries a write, because a full or read-only database still answers queries.

    A success is cached for the given second, so that anonymous requests cannot cause many writes.
    """
    if connection.vendor == "postgresql":
        # A row might fit in a table's free space, but a new table needs a block of the disk. A role
        # that may make no temporary table is refused only after the check for a read-only server.
        with suppress(ProgrammingError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("CREATE TEMPORARY TABLE toolsnode_readiness AS SELECT 1")
            transaction.set_rollback(True)
    else:
        # Only a commit reaches the disk. The session has expired, so housekeeping removes one that is left.
        Session.objects.create(
            session_key=secrets.token_hex(16),
            session_data=" " * _SQLITE_PROBE_BYTES,
            expire_date=timezone.now(),
        ).delete()


def _write_to_redis() -> None:
    """A Redis that is full, or has become a replica, may still answer a ping."""
    try:
        redis_client().set("toolsnode:readiness", "", ex=1)
    except RedisError:
        redis_client().connection_pool.disconnect(inuse_connections=False)  # There may be a new primary.
        raise


def _check_migrations() -> None:
    if newer_migrations():
        raise _OtherVersion("the database is from a newer version of ToolsNode.")
    if is_behind():
        raise _OtherVersion("the database needs `toolsnode migrate`.")
