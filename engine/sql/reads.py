"""Queries on the paths of a start, a step and a decision, and the helpers that other statements share."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connection

from engine.sql.postgres import execute

SIZE_MARK = "#"
"""No JSON text starts with it. A query gives it, and then a size, in the place of a large value."""
_LONGEST_INPUT_IN_A_ROW = 64 * 1024
"""A run's longer input is read by a query of its own, and only if it is used."""


def size_in_bytes(column: str) -> str:
    """An SQL expression. PostgreSQL answers it without reading the value."""
    return (
        f"octet_length({column})" if connection.vendor == "postgresql" else f"length(CAST({column} AS BLOB))"
    )


def size_if_large(column: str, longest: int) -> str:
    size = size_in_bytes(column)
    return f"CASE WHEN {size} > {longest} THEN '{SIZE_MARK}' || {size} ELSE {column} END"


_WITHDRAWALS_STAMP = "(SELECT sum(token) FROM engine_withdrawnthreshold)"
RUN_COLUMNS = (
    "CAST(id AS text) AS id, flow_id, lease, revision, crashes, version_id, pins, started_by_id, "
    f"status, {size_if_large('input', _LONGEST_INPUT_IN_A_ROW)} AS input, "
    "output, error, shared_data, usage, finished_at, restored, "
    "EXISTS (SELECT 1 FROM engine_callback AS callback WHERE callback.flow_id = engine_run.flow_id), "
    f"{_WITHDRAWALS_STAMP}"
)
STEP_COLUMNS = (
    "name, status, input, output, source, attempts, error, started_at, finished_at, wake_at, epoch, notes"
)
Row = Sequence[Any]


def fetch(sql: str, parameters: Sequence[Any], *, prepare: bool = False) -> list[Row]:
    if prepare and connection.vendor == "postgresql":
        return execute(sql, parameters, prepare=True).fetchall()
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def id_condition(column: str, run_ids: Iterable[str | UUID]) -> tuple[str, str]:
    """A condition that holds for these runs, and its one parameter."""
    keys = [stored_id(each) for each in run_ids]
    if len(keys) == 1:
        return f"{column} = %s", keys[0]
    if connection.vendor == "postgresql":
        return f"{column} = ANY(%s::uuid[])", "{" + ",".join(keys) + "}"
    return f"{column} IN (SELECT value FROM json_each(%s))", '["' + '","'.join(keys) + '"]'


def stored_id(run_id: str | UUID) -> str:
    """A run's id as SQLite stores it. PostgreSQL reads that form too."""
    return str(run_id).replace("-", "")


def flow_ids(name: str) -> tuple[int, int] | None:
    """The ids of a flow and of its current version, or None if it has no such version."""
    for flow_id, version_id in fetch("SELECT id, current_id FROM engine_flow WHERE name = %s", [name]):
        if version_id:
            return flow_id, version_id
    return None


def run_rows(run_ids: Collection[str | UUID], *, lock: bool) -> list[Row]:
    """Rows of `RUN_COLUMNS`. `lock` locks them until the transaction ends, and does `limit_idle_time` too."""
    condition, keys = id_condition("id", run_ids)
    sql = f"SELECT {RUN_COLUMNS} FROM engine_run WHERE {condition}"
    if lock and connection.vendor == "postgresql":
        sql += f" AND {_idle_time_limit()} IS NOT NULL FOR NO KEY UPDATE"
    return fetch(sql, [keys], prepare=len(run_ids) == 1)


def step_rows(run_ids: Collection[str | UUID]) -> list[Row]:
    """Rows of the run's id and then `STEP_COLUMNS`."""
    condition, keys = id_condition("run_id", run_ids)
    sql = f"SELECT run_id, {STEP_COLUMNS} FROM engine_step WHERE {condition}"
    return fetch(sql, [keys], prepare=len(run_ids) == 1)


def limit_idle_time() -> None:
    """Has PostgreSQL end this transaction if it idles for a lease, so that a frozen process blocks no run."""
    if connection.vendor == "postgresql":
        fetch(f"SELECT {_idle_time_limit()}", [])


def _idle_time_limit() -> str:
    milliseconds = int(max(settings.TOOLSNODE_LEASE_SECONDS, 5) * 1000)
    return f"set_config('idle_in_transaction_session_timeout', '{milliseconds}', true)"
