"""Leases. While a worker holds a run, the run's due time is the end of the lease."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F

from engine import desk, live
from engine.core.outcomes import Failed
from engine.core.states import RunStatus
from engine.models import Run
from engine.transitions.records import RUN_COLUMNS, RunRecord, among, fetch, key_of
from engine.transitions.salvage import quote_unreadable
from engine.triggers.callbacks import call_back

AT_ONCE = 0.0
"""The due time of a run that a person has just moved: it goes before its flow's backlog."""


class DueFlow(NamedTuple):
    id: int
    due_at: float


def due_flows() -> list[DueFlow]:
    """Each flow that has unfinished business, with its earliest due time. This is the sweep's one query."""
    sql = """SELECT id, (SELECT min(due_at) FROM engine_run WHERE flow_id = flow.id AND due_at IS NOT NULL)
        FROM engine_flow AS flow"""
    return [DueFlow(*row) for row in fetch(sql, []) if row[1] is not None]


def lease_runs(flow_id: int, *, due_by: float, most: int, token: int, until: float) -> list[RunRecord]:
    """Takes the flow's longest-due runs, those whose leases have expired included."""
    due = "SELECT id FROM engine_run WHERE flow_id = %s AND due_at <= %s ORDER BY due_at LIMIT %s"
    chosen = (
        f"= ANY(ARRAY({due} FOR NO KEY UPDATE SKIP LOCKED))"
        if connection.vendor == "postgresql"
        else f"IN ({due})"
    )
    sql = f"""
        UPDATE engine_run
        SET crashes = crashes + CASE WHEN lease IS NULL THEN 0 ELSE 1 END, lease = %s, due_at = %s,
            revision = revision + 1, status = CASE status WHEN 'queued' THEN 'running' ELSE status END
        WHERE id {chosen} RETURNING {RUN_COLUMNS}"""
    records = [RunRecord(*row) for row in fetch(sql, [token, until, flow_id, due_by, most])]
    if records:
        live.announce(live.RUNS)
    return sorted(records, key=lambda record: record.id)


def check_leases(run_ids: Collection[str], token: int, *, renew_until: float | None) -> dict[str, int]:
    """The revision of each of these runs that the token still holds."""
    condition, keys = among("id", run_ids)
    if renew_until is None:
        rows = fetch(f"SELECT id, revision FROM engine_run WHERE {condition} AND lease = %s", [keys, token])
    else:
        sql = f"UPDATE engine_run SET due_at = %s WHERE {condition} AND lease = %s RETURNING id, revision"
        rows = fetch(sql, [renew_until, keys, token])
    revisions = {key_of(run_id): revision for run_id, revision in rows}
    return {run_id: revisions[key] for run_id in run_ids if (key := key_of(run_id)) in revisions}


def fail_unusable_run(record: RunRecord, error: Exception) -> None:
    """Ends a leased run that cannot be read, scheduled or written. Its steps are left as evidence."""
    cause = Failed.by(error)
    failure = Failed(
        "corrupt", f"The run's stored state is unusable. {cause.message}", traceback=cause.traceback
    )
    with transaction.atomic():
        if not Run.objects.filter(id=record.id, lease=record.lease).update(
            status=RunStatus.FAILED,
            output=None,
            error=failure.as_json() | {"node": None},
            finished_at=datetime.now(UTC),
            lease=None,
            due_at=None,
            revision=F("revision") + 1,
        ):
            return
        quote_unreadable(record)
        desk.current().close_tasks_of(UUID(record.id))
        call_back([record.id])
        live.announce(live.RUNS, live.run_topic(record.id))
