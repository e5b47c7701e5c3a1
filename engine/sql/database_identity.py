"""Tells a database from a copy of it, by what a backup does not keep."""

import os
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection

# Another server has another identifier, a recovered or promoted one a new timeline, and a table that
# pg_restore made a new oid. Between a promotion and the next checkpoint, only the recovery has the timeline.
_POSTGRESQL = """
    SELECT concat_ws('/', system_identifier, greatest(timeline_id, min_recovery_end_timeline),
        (SELECT oid FROM pg_database WHERE datname = current_database()), 'engine_run'::regclass::oid)
    FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()"""


def actual_identity() -> str:
    if connection.vendor != "postgresql":
        return file_identity(Path(connection.settings_dict["NAME"]))
    with connection.cursor() as cursor:
        cursor.execute(_POSTGRESQL)
        return str(cursor.fetchone()[0])


def stored_identity(*, lock: bool = False) -> str | None:
    """The identity of the database in which this data was last used, or None if none is recorded yet."""
    with connection.cursor() as cursor:
        locking = " FOR UPDATE" if lock and connection.vendor == "postgresql" else ""
        cursor.execute(f"SELECT identity FROM engine_database_identity{locking}")
        identity: str | None = cursor.fetchone()[0]
        return identity


def store_identity(identity: str | None) -> None:
    with connection.cursor() as cursor:
        cursor.execute("UPDATE engine_database_identity SET identity = %s", [identity])


def adopt_database() -> None:
    """Records this database as the data's own. Call it in a transaction."""
    if connection.vendor != "postgresql":
        with _token_path(Path(connection.settings_dict["NAME"])).open("w") as file:
            file.write(secrets.token_hex(16))
            file.flush()
            os.fsync(file.fileno())
    store_identity(actual_identity())


def file_identity(path: Path) -> str:
    """A backup of the file lacks the token that lies beside it. A copy of the whole folder has new inodes."""
    token = _token_path(path)
    return f"{token.read_text()}/{token.stat().st_ino}/{path.stat().st_ino}" if token.exists() else ""


def drop_identity(path: Path) -> None:
    """Makes this SQLite file count as a copy from now on."""
    _token_path(path).unlink(missing_ok=True)


def drop_identity_if_overwritten(path: Path) -> None:
    """Notices a backup that was copied over the file in place: `VACUUM INTO` does not keep WAL mode.

    Call it before Django's first connection, which sets that mode.
    """
    if path.exists():
        with closing(sqlite3.connect(path, timeout=60)) as database, connection.wrap_database_errors:
            if database.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
                drop_identity(path)


def _token_path(database: Path) -> Path:
    return database.with_name(f"{database.name}-identity")
