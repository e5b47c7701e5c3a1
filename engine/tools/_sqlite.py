"""The `sql` tool on a SQLite file."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

from engine.core.errors import Deferred
from engine.core.values import JsonObject, dump
from engine.net.failures import excerpt, not_done, refused
from engine.runtime.threads import has_free_thread, in_thread
from engine.tools._query import OWN_TABLES, Query, Rows, own_database

_SECONDS_WITHOUT_THREAD = 0.5
# ATTACH, which VACUUM INTO also uses, would reach any other file.
_DENIED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT)


async def run(path: str, query: Query) -> JsonObject:
    if query.write and not has_free_thread():
        # The call already counts as begun, so a write that queued for a thread could start after a cancel.
        raise Deferred(_SECONDS_WITHOUT_THREAD)
    cancelled = threading.Event()
    try:
        return await in_thread(_run, path, query, cancelled)
    except (sqlite3.Error, OverflowError) as error:
        message = f"The query failed: {excerpt(error)}"
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN):
            raise not_done(message, "sql") from None
        raise refused(message, "sql") from None
    finally:
        cancelled.set()


def _run(path: str, query: Query, cancelled: threading.Event) -> JsonObject:
    uri = f"{Path(path).absolute().as_uri()}?mode={'rw' if query.write else 'ro'}"
    params = {
        key: dump(value) if isinstance(value, dict | list) else value for key, value in query.params.items()
    }
    with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as connection:
        if connection.execute(
            f"SELECT count(*) = 2 FROM sqlite_master WHERE name IN {OWN_TABLES}"
        ).fetchone()[0]:
            raise own_database()
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("BEGIN IMMEDIATE" if query.write else "BEGIN")
        connection.set_progress_handler(cancelled.is_set, 1000)
        connection.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_DENY if action in _DENIED else sqlite3.SQLITE_OK
        )
        rows = Rows(query.max_rows)
        with closing(connection.execute(query.text, params)) as cursor:
            for row in cursor:
                rows.add(row)
            columns = [each[0] for each in cursor.description or ()]
        # Python's `rowcount` goes by the statement's first word, and so misses `WITH … UPDATE`.
        output = rows.output(columns, connection.execute("SELECT changes()").fetchone()[0])
        connection.set_authorizer(None)
        if not cancelled.is_set():
            connection.commit()
    return output
