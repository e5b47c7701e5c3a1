"""Copies an embedded installation's database into the cluster's."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import psycopg
from django.apps import apps
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.management import CommandError, call_command
from django.db import connection, models, transaction
from django.db.migrations.loader import MigrationLoader

from engine.sql.database_identity import actual_identity, drop_identity, file_identity, store_identity
from review.models import DEFAULT_QUEUE, Queue
from toolsnode_site.operations.database import migration_lock, moved_marker, refuse_newer_database

Model = type[models.Model]

_SEEDED: dict[Model, models.Q] = {
    Permission: models.Q(pk__isnull=False),
    ContentType: models.Q(pk__isnull=False),
    Queue: models.Q(name=DEFAULT_QUEUE),
}
"""The rows that migrating makes. A database with no others is empty."""
_quote = connection.ops.quote_name


def move_database(home: Path, before: Callable[[sqlite3.Connection], object]) -> dict[str, int]:
    """Copies every table, or nothing, and counts each one's rows. The source's data is only read.

    `before` is given the locked source, once both databases have passed their checks.
    """
    path = home / "toolsnode.sqlite3"
    with _exclusive_connection(path) as source, migration_lock():
        _check_version(source, home)
        refuse_newer_database()
        _check_empty()  # Before migrating too, so that a database which is refused is not upgraded.
        before(source)
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        tables = ", ".join(_quote(model._meta.db_table) for model in _models())
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"LOCK TABLE {tables} IN EXCLUSIVE MODE")
            _check_empty()
            for model in _SEEDED:
                cursor.execute(f"DELETE FROM {_quote(model._meta.db_table)}")
            # Foreign keys are checked at the commit, so any order will do.
            counts = {model._meta.db_table: _copy(source, cursor.cursor, model) for model in _models()}
            cursor.execute(f"ANALYZE {tables}")
            _copy_identity(source, path)
            # Before the commit: a crash in between must not leave two installations that serve.
            _mark_as_moved(home, path)
        return counts


def _copy_identity(source: sqlite3.Connection, path: Path) -> None:
    """Stores the target's identity, so that the move is not taken for a restore.

    Moving a backup, or moving a second time, is a restore. Then the old identity is kept, and start-up
    detects the mismatch.
    """
    (stored,) = source.execute("SELECT identity FROM engine_database_identity").fetchone()
    (mode,) = source.execute("PRAGMA journal_mode").fetchone()
    is_original = mode == "wal" and stored == file_identity(path)
    store_identity(actual_identity() if is_original or stored is None else stored)


def _mark_as_moved(home: Path, path: Path) -> None:
    try:
        moved_marker(home).write_text("`toolsnode move` copied this installation to a cluster.\n")
        drop_identity(path)
    except OSError as error:
        raise CommandError(f"Nothing was moved. Cannot mark {home} as moved: {error.strerror}.") from None


def _models() -> list[Model]:
    every = apps.get_models(include_auto_created=True)
    return [model for model in every if model._meta.managed and not model._meta.proxy]


@contextmanager
def _exclusive_connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Locks the source, since a server that kept using it would execute the same runs as the cluster."""
    if not path.is_file():
        raise CommandError(f"There is no {path}. Name the embedded installation's TOOLSNODE_HOME.")
    try:
        with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as source:
            source.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE")
            yield source
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise CommandError(f"{path} is in use. Stop the embedded server first.") from None
        raise CommandError(f"Cannot read {path}: {error}.") from None


def _check_version(source: sqlite3.Connection, home: Path) -> None:
    applied = set(source.execute("SELECT app, name FROM django_migrations"))
    known = set(MigrationLoader(None).disk_migrations)
    if applied - known:
        raise CommandError(f"The database in {home} is from a newer version of ToolsNode than this one.")
    stored = {model._meta.app_label for model in _models()}
    if any(app in stored for app, _ in known - applied):
        raise CommandError(
            f"The database in {home} is from an older version. "
            "Run `toolsnode migrate` on it first, without DATABASE_URL and REDIS_URL."
        )


def _check_empty() -> None:
    present = connection.introspection.table_names()
    used = [
        model._meta.db_table
        for model in _models()
        if model._meta.db_table in present
        and model._base_manager.exclude(_SEEDED.get(model, models.Q())).exists()
    ]
    if used:
        raise CommandError(
            f"The database in DATABASE_URL is not empty: it has rows in {', '.join(used)}. Use a new one."
        )


def _copy(source: sqlite3.Connection, target: psycopg.Cursor, model: Model) -> int:
    """Values go as they are stored, a row at a time: no default, signal or re-encoding touches them.

    PostgreSQL reads SQLite's forms of booleans, UUIDs and times, as the connection's zone is UTC.
    """
    name = model._meta.db_table
    fields = [field for field in model._meta.local_concrete_fields if not field.generated]
    columns = ", ".join(_quote(str(field.column)) for field in fields)
    durations = [place for place, field in enumerate(fields) if isinstance(field, models.DurationField)]
    try:
        with target.copy(f"COPY {_quote(name)} ({columns}) FROM STDIN") as copy:
            for row in map(list, source.execute(f"SELECT {columns} FROM {_quote(name)}")):
                for place in durations:
                    row[place] = None if row[place] is None else timedelta(microseconds=row[place])
                copy.write_row(row)
    except psycopg.Error as error:
        raise CommandError(f"Nothing was moved. PostgreSQL refused a row of {name}: {error}") from None
    count = target.rowcount
    # SQLite's own counter, not the highest id, so that the ids of deleted rows are not given out again.
    for (last,) in source.execute("SELECT seq FROM sqlite_sequence WHERE name = ? AND seq > 0", [name]):
        sequence = [_quote(name), model._meta.pk.column, last]
        target.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", sequence)
    return count
