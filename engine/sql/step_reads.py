"""Queries that read a part of one run's steps for a page, without their large values."""

import json
from collections.abc import Collection
from typing import Literal, NamedTuple
from uuid import UUID

from django.db import connection

from engine.sql.reads import Row, fetch, stored_id

ValueColumn = Literal["input", "output", "error", "notes"]
VALUE_COLUMNS: tuple[ValueColumn, ...] = ("input", "output", "error", "notes")
START_CHARACTERS = 16_000
"""How much of each value comes with a step's row. A value of just this length may have been cut."""

_SELECT = (
    "SELECT name, status, source, attempts, started_at, finished_at, wake_at, epoch, "
    + ", ".join(f"substr({column}, 1, {START_CHARACTERS})" for column in VALUE_COLUMNS)
    + " FROM engine_step WHERE run_id = %s"
)


class ItemGroup(NamedTuple):
    """Stored steps inside a container's items that are alike in node, status and number of reruns."""

    status: str
    is_item: bool
    """False for steps further inside."""
    is_stale: bool
    indexes: list[int]
    """The index of each one's item."""
    first_start: float | None
    last_end: float | None
    """The times are of the steps that called a tool and never waited for a person or an event."""


def first_step_rows(run_id: UUID, limit: int) -> list[Row]:
    """Any of the run's steps. If there are fewer than `limit`, they are all that it has stored."""
    return fetch(f"{_SELECT} LIMIT {limit:d}", [stored_id(run_id)], prepare=True)


def named_step_rows(run_id: UUID, names: Collection[str]) -> list[Row]:
    if connection.vendor == "postgresql":
        return fetch(f"{_SELECT} AND name = ANY(%s)", [stored_id(run_id), list(names)])
    sql = f"{_SELECT} AND name IN (SELECT value FROM json_each(%s))"
    return fetch(sql, [stored_id(run_id), json.dumps(list(names))])


def step_value(run_id: UUID, name: str, column: ValueColumn) -> str | None:
    rows = fetch(
        f"SELECT {column} FROM engine_step WHERE run_id = %s AND name = %s", [stored_id(run_id), name]
    )
    return rows[0][0] if rows else None


def item_groups(run_id: UUID, container: str, *, nested: bool, now: float) -> list[ItemGroup]:
    """Sums up all that is stored inside a container's items. `nested` says if an item can hold steps."""
    postgresql, start = connection.vendor == "postgresql", len(container) + 2
    find, join = ("strpos", "string_agg") if postgresql else ("instr", "group_concat")
    index, inner = f"rtrim(substr(name, {start}), ']')", "''"
    if nested:
        end = f"{find}(substr(name, {start}), ']')"
        index = f"substr(name, {start}, {end} - 1)"
        inner = f"rtrim(substr(name, {start} + {end}), '0123456789]')"
    worked = (
        "status NOT IN ('waiting', 'pending') AND (notes IS NULL OR "
        f"""{find}(notes, '"ticket":') = 0 AND {find}(notes, '"opened":') = 0 """
        f"""AND {find}(notes, '"event":{{') = 0)"""
    )
    is_stale = f"""status <> 'waiting' AND notes IS NOT NULL AND {find}(notes, '"stale":true') > 0"""
    inside, parameters = _inside(run_id, container)
    rows = fetch(
        f"""SELECT status, {inner} || '', {is_stale}, {join}({index}, ','),
            min(CASE WHEN {worked} THEN started_at END),
            max(CASE WHEN {worked} THEN coalesce(finished_at, %s) END)
        FROM engine_step WHERE {inside} GROUP BY 1, 2, 3, epoch""",
        [now, *parameters],
    )
    return [
        ItemGroup(status, not rest, bool(stale), json.loads(f"[{indexes}]"), *times)
        for status, rest, stale, indexes, *times in rows
    ]


def slowest_items(run_id: UUID, container: str, count: int, *, nested: bool, now: float) -> list[int]:
    """The indexes of the items that took longest from their start to their end, or to `now`."""
    inside, parameters = _inside(run_id, container)
    if nested:
        inside += f" AND ltrim(substr(name, {len(container) + 2}), '0123456789') = ']'"
    rows = fetch(
        f"SELECT name FROM engine_step WHERE {inside} AND started_at IS NOT NULL "
        f"ORDER BY coalesce(finished_at, %s) - started_at DESC LIMIT {count:d}",
        [*parameters, now],
    )
    return [int(name[len(container) + 1 : -1]) for (name,) in rows]


def _inside(run_id: UUID, container: str) -> tuple[str, list[str]]:
    if connection.vendor == "postgresql":  # Its collation may not sort the names with one prefix together.
        return "run_id = %s AND starts_with(name, %s)", [stored_id(run_id), f"{container}["]
    return "run_id = %s AND name > %s AND name < %s", [stored_id(run_id), f"{container}[", f"{container}\\"]
