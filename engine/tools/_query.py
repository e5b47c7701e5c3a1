"""What the `sql` tool's two databases share: the query, and its rows as JSON."""

import base64
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from engine.core.errors import ToolError
from engine.core.limits import LIMITS
from engine.core.values import JsonObject, dump, encode
from engine.net.failures import refused

# ToolsNode's own database is recognised by its tables, because one database can have many addresses and
# paths.
OWN_TABLES = "('engine_run', 'engine_flowversion')"

PLACEHOLDER = re.compile(
    r"""\b[Ee]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(?P<tag>\$\w*\$).*?(?P=tag)"""
    r"|(?<![:\w]):(?P<name>[^\W\d]\w*)",
    re.DOTALL,
)
"""Matches `:name`, and the literals and comments in which that is no placeholder."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    text: str
    params: JsonObject
    write: bool
    once: bool
    max_rows: int


def own_database() -> ToolError:
    return refused(
        "The connection leads to ToolsNode's own database, which flows may not use.", "configuration"
    )


class Rows:
    """Gathers rows, and refuses the first that is past a limit."""

    def __init__(self, max_rows: int) -> None:
        self._max_rows = max_rows
        self._rows: list[Sequence[Any]] = []
        self._size = 0

    def add(self, row: Sequence[Any]) -> None:
        self._rows.append(values := _as_json(row))
        self._size += len(dump(values))
        if len(self._rows) > self._max_rows:
            message = (
                f"The query gives more than {self._max_rows:,} rows (`max_rows`, TOOLSNODE_SQL_MAX_ROWS)."
            )
            raise refused(message, "too_large")
        if self._size > LIMITS.max_value_bytes:
            raise refused(f"The rows have more bytes than {LIMITS.describe('max_value_bytes')}.", "too_large")

    def output(self, columns: list[str], changed: int) -> JsonObject:
        if twice := next((name for name in columns if columns.count(name) > 1), None):
            raise refused(f"Two columns are named '{twice}'. Rename one with AS.", "sql")
        output = {
            "rows": [dict(zip(columns, row, strict=True)) for row in self._rows],
            "count": len(self._rows) if columns else max(changed, 0),
        }
        # This runs before the commit, so that a write whose result cannot be stored is rolled back.
        encode(output, "output")
        return output


def _as_json(value: Any) -> Any:
    match value:
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case Decimal():  # A fraction within a JSON column.
            return float(value) if Decimal(repr(float(value))) == value else str(value)
        case bytes():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [_as_json(each) for each in value]
        case dict():
            return {key: _as_json(each) for key, each in value.items()}
    return value
