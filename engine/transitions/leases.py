"""Leases. While a worker holds a run, the run's due time is the end of the lease."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from django.db import OperationalError, connection, transaction
from django.db.models import Case, F, QuerySet, When

from engine import desk, live
from engine.core.outcomes import Failed
from engine.core.states import ENDED, RunStatus
from engine.models import Run
from engine.requirements import can_do
from engine.transitions.records import RUN_COLUMNS, RunRecord, among, fetch, key_of
from engine.transitions.salvage import quote_unreadable
from engine.triggers.callbacks import call_back

AT_ONCE = 0.0
"""The due time of a run that a person has just moved: it goes before its flow's backlog."""
_DEADLOCK = "40P01"


class DueFlow(NamedTuple):
    id: int
    due_at: float
    requirement: str | None = None
    """If set, it stands for the flow's runs that were left to a worker with this requirement."""


class RunRange(NamedTuple):
    """The runs from one id to another, both included: those that one command started."""

    first: UUID
    last: UUID


def due_flows(only: RunRange | None = None) -> list[DueFlow]:
    """Each flow that has work for this process, with its earliest due time. This is the sweep's one query."""
    wanted, bounds = _within(only)
    sql = f"""
        SELECT id, NULL, NULL,
            (SELECT min(due_at) FROM engine_run WHERE flow_id = flow.id AND due_at IS NOT NULL{wanted})
        FROM engine_flow AS flow
        UNION ALL SELECT flow_id, need.key, work, left_at FROM engine_requirement AS need
        WHERE (SELECT min(requirement_id) FROM engine_run WHERE requirement_id = need.key{wanted})
            IS NOT NULL"""
    return [
        DueFlow(flow_id, due_at, key)
        for flow_id, key, work, due_at in fetch(sql, bounds * 2)
        if due_at is not None and (key is None or can_do(work))
    ]


def lease_runs(
    flow_id: int,
    *,
    due_by: float,
    most: int,
    token: int,
    until: float,
    requirement: str | None = None,
    only: RunRange | None = None,
) -> list[RunRecord]:
    """Takes the flow's longest-due runs, those whose leases have expired included.

    With `requirement`, it takes the oldest runs that were left for that instead.
    """
    wanted, bounds = _within(only)
    which: list[object]
    if requirement:
        due, which = f"requirement_id = %s{wanted} ORDER BY id", [requirement]
    else:
        due, which = f"flow_id = %s AND due_at <= %s{wanted} ORDER BY due_at", [flow_id, due_by]
    due = f"SELECT id FROM engine_run WHERE {due} LIMIT %s"
    chosen = (
        f"= ANY(ARRAY({due} FOR NO KEY UPDATE SKIP LOCKED))"
        if connection.vendor == "postgresql"
        else f"IN ({due})"
    )
    sql = f"""
        UPDATE engine_run
        SET crashes = crashes + CASE WHEN lease IS NULL THEN 0 ELSE 1 END, lease = %s, due_at = %s,
            revision = revision + 1, status = CASE status WHEN 'queued' THEN 'running' ELSE status END,
            requirement_id = NULL
        WHERE id {chosen} RETURNING {RUN_COLUMNS}"""
    records = [RunRecord(*row) for row in fetch(sql, [token, until, *which, *bounds, most])]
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


def stop_runs(runs: QuerySet[Run]) -> None:
    """Cancels the unfinished ones in one statement, which no worker's write and no decision can follow.

    Their steps and tasks are left as they are, and `finished_at` empty, until `cancel_run` is called on each.
    """
    while True:
        try:
            with transaction.atomic():
                runs.exclude(status__in=ENDED).update(
                    status=RunStatus.CANCELLED,
                    finished_at=None,
                    revision=F("revision") + 1,
                    due_at=Case(When(lease__isnull=False, then="due_at")),
                    requirement=None,
                )
        except OperationalError as error:
            # A worker also writes many runs in one statement, and may lock them in another order.
            if getattr(error.__cause__, "sqlstate", None) != _DEADLOCK:
                raise
        else:
            live.announce(live.RUNS)
            return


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


def _within(only: RunRange | None) -> tuple[str, list[str]]:
    if only is None:
        return "", []
    if only.first == only.last:
        return " AND id = %s", [key_of(only.first)]
    # `IS TRUE` keeps the planner on the index of due runs. By id, each look would walk a whole file's runs.
    return " AND (id BETWEEN %s AND %s) IS TRUE", [key_of(only.first), key_of(only.last)]
