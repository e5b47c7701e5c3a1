"""Statements that are large or frequent. Django's own cursor splices parameters in, and prepares nothing."""

import threading
from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from pydantic_core import to_json

_kept = threading.local()


class _Cursor(psycopg.Cursor[Any]):
    prepare = False

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        return super().execute(query, params, prepare=self.prepare)


def execute(sql: str, parameters: Sequence[Any], *, prepare: bool = False) -> psycopg.Cursor[Any]:
    """Sends the parameters apart, on Django's connection and with its errors and its query log.

    The plan is never fitted to the parameters, and preparing saves making it again. Prepared statements share
    a cursor too, which takes as long to set up as a small write, so read one's result before the next.
    """
    database = connections[DEFAULT_DB_ALIAS]
    database.ensure_connection()
    prepare = prepare and not database.queries_logged  # psycopg keeps no text of a prepared one for the log.
    cursor: _Cursor | None = getattr(_kept, "cursor", None) if prepare else None
    if cursor is None or cursor.connection is not database.connection:
        cursor = _Cursor(database.connection)
        if prepare:
            cursor.prepare, _kept.cursor = True, cursor
    wrap: Any = database.make_debug_cursor if database.queries_logged else database.make_cursor
    wrap(cursor).execute(sql, parameters)
    return cursor


def as_json(rows: Sequence[dict[str, Any]]) -> str:
    """Flat rows for `json_to_recordset`, several times as fast as the standard library writes them."""
    return to_json(rows).decode()
