"""Makes sure that the database is there and up to date before a command uses it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psycopg
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from toolsnode_site.home import locked

_ADVISORY_LOCK = int.from_bytes(b"toolsnod")


def prepare_database() -> None:
    """Embedded, migrates. In a cluster, where upgrades are the operator's to time, only checks."""
    if settings.TOOLSNODE_CLUSTER:
        _connect().close()
        if is_behind():
            raise CommandError("The database is not set up for this version. Run: toolsnode migrate")
        # A command may fork, and a child must not share the pool's sockets.
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]
        return
    # The lock comes before the first connection: switching a new file to WAL does not wait its turn.
    with migration_lock():
        if is_behind():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextmanager
def migration_lock() -> Iterator[None]:
    """Lets one process migrate at a time."""
    if settings.TOOLSNODE_CLUSTER:
        with _connect() as holder:
            holder.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
            yield
    else:
        with locked(settings.TOOLSNODE_HOME / "migrate.lock"):
            yield


def is_behind() -> bool:
    return not _migrations() <= MigrationRecorder(connection).applied_migrations().keys()


@cache
def _migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.nodes)


def _connect() -> psycopg.Connection:
    # Not through the pool, which would keep trying and then hide the reason.
    try:
        return psycopg.connect(**connection.get_connection_params(), autocommit=True)
    except psycopg.Error as error:
        reason = str(error).splitlines()[0]
        raise CommandError(f"Cannot reach the database in DATABASE_URL: {reason}") from None
