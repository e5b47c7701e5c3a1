"""Makes deleted rows leave SQLite's files."""

from django.db import connection

from engine.core.errors import Conflict


def remove_deleted_bytes(*, vacuum: bool) -> None:
    """Call it outside any transaction. On PostgreSQL it does nothing.

    Only rewriting the file removes every copy that earlier updates left in unused space.
    """
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        if vacuum:
            cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if cursor.fetchone()[0]:
            raise Conflict(
                "The rows are erased, but another program is reading the database, so their bytes are still "
                "in its files. Erase again once that has finished."
            )
