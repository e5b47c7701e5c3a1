"""Makes sure that the database is there and up to date before a command uses it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from engine.erasure.secret_check import check_erasure_secret
from engine.restores.detection import notice_restore
from engine.sql.database_identity import drop_identity_if_overwritten
from toolsnode_site.settings.home import locked

OWN_APPS = ("toolsnode_site", "review", "engine")
_ADVISORY_LOCK = int.from_bytes(b"toolsnod")
_TRY_LOCK = "SELECT pg_try_advisory_xact_lock(%s)"


def prepare_database(*, check_restore: bool = True) -> None:
    """Migrates in embedded mode. In a cluster it only checks, since the operator decides when to upgrade."""
    if settings.TOOLSNODE_CLUSTER:
        _connect().close()
        refuse_newer_database()
        if is_behind():
            raise CommandError("The database is not set up for this version. Run: toolsnode migrate")
    else:
        # The lock comes before the first connection: switching a new file to WAL does not wait its turn.
        with migration_lock():
            refuse_newer_database()
            if is_behind():
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    if check_restore and not _is_moved():
        notice_restore()
        check_erasure_secret()
    if settings.TOOLSNODE_CLUSTER:
        # A command may fork, and a child must not share the pool's sockets.
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


def refuse_newer_database() -> None:
    if newer := newer_migrations():
        raise CommandError(
            f"The database is from a newer version of ToolsNode: it has the migration {newer[0]}. "
            "Install that version, or restore the backup from before the upgrade."
        )


def moved_marker(home: Path | None = None) -> Path:
    """The file that `move` leaves in a home."""
    return Path(home or settings.TOOLSNODE_HOME, "moved")


def refuse_moved_home() -> None:
    if _is_moved():
        raise CommandError(
            f"{settings.TOOLSNODE_HOME} was moved to a cluster, which has its runs now. "
            "Set DATABASE_URL and REDIS_URL. To go back to this folder instead, stop the cluster "
            "and run: toolsnode restore declare"
        )


@contextmanager
def migration_lock() -> Iterator[None]:
    """Lets one process migrate at a time."""
    if settings.TOOLSNODE_CLUSTER:
        # The lock is a transaction's, since behind PgBouncer a session outlives its client. Waiting
        # happens between transactions, so that it takes none of the connections that the holder needs.
        with _connect() as locking:
            while locking.execute(_TRY_LOCK, [_ADVISORY_LOCK]).fetchone() != (True,):
                locking.rollback()
                time.sleep(0.2)
            locking.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield
    else:
        with locked(settings.TOOLSNODE_HOME / "migrate.lock"):
            drop_identity_if_overwritten(Path(connection.settings_dict["NAME"]))
            yield


def is_behind() -> bool:
    return not _migrations() <= MigrationRecorder(connection).applied_migrations().keys()


def newer_migrations() -> list[str]:
    """The migrations that the database has and this version does not know."""
    unknown = MigrationRecorder(connection).applied_migrations().keys() - _migrations()
    return sorted(f"{app}.{name}" for app, name in unknown if app in OWN_APPS)


def _is_moved() -> bool:
    return not settings.TOOLSNODE_CLUSTER and moved_marker().exists()


@cache
def _migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.nodes)


def _connect() -> psycopg.Connection:
    # Not through the pool, which would keep trying and then hide the reason.
    try:
        opened = psycopg.connect(**connection.get_connection_params())
        opened.prepare_threshold = None
        # A pooler takes a connection even if it has no server for it, or allows no transactions.
        opened.execute("SELECT 1")
        opened.rollback()
        return opened
    except psycopg.Error as error:
        reason = str(error).splitlines()[0]
        raise CommandError(f"Cannot reach the database in DATABASE_URL: {reason}") from None
