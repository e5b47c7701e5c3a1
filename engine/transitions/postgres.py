"""Statements with large parameters, which Django's own cursor would first splice into the SQL as text."""

from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import connection
from django.db.backends.utils import CursorWrapper
from pydantic_core import to_json


class _Cursor(psycopg.Cursor[Any]):
    prepare = False

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        return super().execute(query, params, prepare=self.prepare)


def bound_cursor(*, prepare: bool = False) -> CursorWrapper:
    """A cursor that sends its parameters apart. Preparing saves planning, and gives up fitting the plan."""
    connection.ensure_connection()
    with connection.wrap_database_errors:
        cursor = _Cursor(connection.connection)
    cursor.prepare = prepare
    return connection.make_cursor(cursor)  # type: ignore[arg-type]


def as_json(rows: Sequence[dict[str, Any]]) -> str:
    """Flat rows for `json_to_recordset`, several times as fast as the standard library writes them."""
    return to_json(rows).decode()
