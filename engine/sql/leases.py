"""The statements behind `engine.transitions.leases`."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from django.db import connection

from engine.sql.partial_reads import first_rows_as_json, split_run_row
from engine.sql.reads import RUN_COLUMNS, Row, fetch, id_condition, stored_id

_WITHOUT_DISK_SYNC = "(SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL"
"""A condition that is always true, and lets the statement's own transaction commit before it is on disk.

Only taking a lease may do this. If a crash of the database loses the lease, each write under it is refused.
The first write that is accepted waits for the disk, and that makes the lease durable too.
"""


class RunRange(NamedTuple):
    """The runs from one id to another, both included: those that one command started."""

    first: UUID
    last: UUID


def due_rows(only: RunRange | None) -> list[Row]:
    """Rows of a flow's id, a requirement's key and work (NULL for ordinary runs), and a due time.

    A last column has the name of a paused flow, in the row of its ordinary runs. That row has no due time.
    """
    wanted, bounds = _within(only)
    sql = f"""
        SELECT id, NULL, NULL,
            CASE WHEN paused_at IS NULL THEN
                (SELECT min(due_at) FROM engine_run WHERE flow_id = flow.id AND due_at IS NOT NULL{wanted})
            END,
            CASE WHEN paused_at IS NOT NULL THEN name END
        FROM engine_flow AS flow
        UNION ALL SELECT flow_id, need.key, work, left_at, NULL FROM engine_requirement AS need
        WHERE (SELECT min(requirement_id) FROM engine_run WHERE requirement_id = need.key{wanted})
            IS NOT NULL"""
    return fetch(sql, bounds * 2)


def lease_rows(
    flow_id: int,
    *,
    due_by: float,
    most: int,
    most_bytes: int,
    token: int,
    until: float,
    requirement: str | None,
    only: RunRange | None,
) -> list[Row]:
    """Leases runs, and returns their `RUN_COLUMNS`.

    On PostgreSQL it stops once their inputs add up to `most_bytes`, and leaves the rest to other workers.
    SQLite has no other workers, and would have to read each input to measure it.
    """
    wanted, bounds = _within(only)
    which: list[object]
    if requirement:
        due, which = f"requirement_id = %s{wanted} ORDER BY id", [requirement]
    else:
        due, which = f"flow_id = %s AND due_at <= %s{wanted} ORDER BY due_at", [flow_id, due_by]
    if connection.vendor == "postgresql":
        chosen = f"""= ANY(ARRAY(
            SELECT id FROM (
                SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before FROM (
                    SELECT id, octet_length(input) AS size FROM engine_run WHERE {due} LIMIT %s
                    FOR NO KEY UPDATE SKIP LOCKED
                ) AS due
            ) AS summed WHERE before < {most_bytes:d}
        )) AND {_WITHOUT_DISK_SYNC}"""
    else:
        chosen = f"IN (SELECT id FROM engine_run WHERE {due} LIMIT %s)"
    sql = f"""
        UPDATE engine_run
        SET crashes = crashes + CASE WHEN lease IS NULL THEN 0 ELSE 1 END, lease = %s, due_at = %s,
            revision = revision + 1, status = CASE status WHEN 'queued' THEN 'running' ELSE status END,
            requirement_id = NULL
        WHERE id {chosen} RETURNING {RUN_COLUMNS}"""
    return fetch(sql, [token, until, *which, *bounds, most])


def lease_with_first_steps(
    run_id: str, *, due_by: float, token: int, until: float, except_flows: Collection[int]
) -> tuple[Row, list[Row]] | None:
    """Leases one run on PostgreSQL if it is due and free, and returns its row and its first steps' rows."""
    others = " AND flow_id <> ALL(%s::bigint[])" if except_flows else ""
    flows = [list(except_flows)] if except_flows else []
    # An update sees a row's newest version, but the steps are read as of the statement's start. So the run
    # is left alone if it has been written since then.
    sql = f"""
        UPDATE engine_run
        SET lease = %s, due_at = %s, revision = revision + 1, requirement_id = NULL,
            status = CASE status WHEN 'queued' THEN 'running' ELSE status END
        WHERE id = (
            SELECT id FROM engine_run WHERE id = %s::uuid AND lease IS NULL AND (due_at <= %s) IS TRUE{others}
            FOR NO KEY UPDATE SKIP LOCKED
        ) AND revision = (SELECT revision FROM engine_run WHERE id = %s::uuid) AND {_WITHOUT_DISK_SYNC}
        RETURNING {RUN_COLUMNS}, {first_rows_as_json("engine_run.id")}"""
    rows = fetch(sql, [token, until, run_id, due_by, *flows, run_id], prepare=True)
    return next(map(split_run_row, rows), None)


def leased_rows(run_ids: Collection[str], token: int, renew_until: float | None) -> list[Row]:
    """The id and revision of each of these runs that is leased with the token."""
    condition, keys = id_condition("id", run_ids)
    if renew_until is None:
        return fetch(f"SELECT id, revision FROM engine_run WHERE {condition} AND lease = %s", [keys, token])
    sql = f"UPDATE engine_run SET due_at = %s WHERE {condition} AND lease = %s RETURNING id, revision"
    return fetch(sql, [renew_until, keys, token])


def close_if_read_only() -> None:
    """After a failover, a connection that only polls for due runs would stay with the old server."""
    if connection.vendor == "postgresql" and fetch("SHOW transaction_read_only", []) != [("off",)]:
        connection.close()


def _within(only: RunRange | None) -> tuple[str, list[str]]:
    if only is None:
        return "", []
    if only.first == only.last:
        return " AND id = %s", [stored_id(only.first)]
    # `IS TRUE` keeps the planner on the index of due runs. By id, each look would walk a whole file's runs.
    return " AND (id BETWEEN %s AND %s) IS TRUE", [stored_id(only.first), stored_id(only.last)]
