"""Whether this process can do its work just now."""

import logging
from collections.abc import Callable
from functools import cache

from django.conf import settings
from django.db import Error, connection
from redis import Redis, RedisError

from toolsnode_site.database import is_behind, newer_migrations

logger = logging.getLogger(__name__)


class _OtherVersion(Exception):
    pass


def readiness() -> dict[str, bool]:
    """Each check's result. Anyone may ask, so the reasons go to the log."""
    database = _passes(_ask_database)
    results = {"database": database, "migrations": database and _passes(_check_migrations)}
    if settings.TOOLSNODE_CLUSTER:
        results["redis"] = _passes(redis_client().ping)
    return results


@cache
def redis_client() -> Redis:
    """One that gives up soon on a server that has stopped answering."""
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


def _check_migrations() -> None:
    if newer_migrations():
        raise _OtherVersion("the database is from a newer version of ToolsNode.")
    if is_behind():
        raise _OtherVersion("the database needs `toolsnode migrate`.")
