"""Statements that are large or frequent. Django's own cursor splices parameters in, and prepares nothing."""

import threading
from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from pydantic_core import to_json

_kept = threading.local()


def execute(sql: str, parameters: Sequence[Any], *, prepare: bool = False) -> psycopg.Cursor[Any]:
    """Sends the parameters apart, on Django's connection and with Django's errors.

    Preparing saves planning, and gives up fitting the plan. Prepared statements share a cursor too,
    which takes as long to set up as a small write, so read one's result before the next.
    """
    database = connections[DEFAULT_DB_ALIAS]
    database.validate_no_broken_transaction()
    database.ensure_connection()
    with database.wrap_database_errors:
        cursor: psycopg.Cursor[Any] | None = getattr(_kept, "cursor", None) if prepare else None
        if cursor is None or cursor.connection is not database.connection:
            cursor = psycopg.Cursor(database.connection)
        if prepare:
            _kept.cursor = cursor
        return cursor.execute(sql, parameters, prepare=prepare)


def as_json(rows: Sequence[dict[str, Any]]) -> str:
    """Flat rows for `json_to_recordset`, several times as fast as the standard library writes them."""
    return to_json(rows).decode()
