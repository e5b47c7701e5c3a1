"""Taking and renewing leases. While a run is leased, its due time is the end of the lease."""

from collections.abc import Collection
from typing import NamedTuple

from django.conf import settings
from django.db import OperationalError, transaction
from django.db.models import Case, F, QuerySet, When

from engine.core.scheduling.outcomes import Failed
from engine.core.states import ENDED, RunStatus
from engine.flows.requirements import can_do
from engine.hooks.commits import participants
from engine.models import Run
from engine.runtime import clock, live
from engine.sql.leases import RunRange, due_rows, lease_rows, lease_with_first_steps, leased_rows
from engine.sql.reads import Row, stored_id
from engine.transitions.ended_runs import count_ended_runs
from engine.transitions.records import RunRecord
from engine.transitions.salvage import quote_unreadable

AT_ONCE = 0.0
"""The due time of a run that a person has just acted on, which puts it before its flow's backlog."""
_DEADLOCK = "40P01"


class DueFlow(NamedTuple):
    id: int
    due_at: float
    requirement: str | None = None
    """If set, this entry stands for the flow's runs that wait for a worker that meets this requirement."""


def due_and_paused_flows(only: RunRange | None = None) -> tuple[list[DueFlow], dict[int, str]]:
    """Each flow that has work for this process, with its earliest due time, and the paused flows' names.

    It takes one query.
    """
    rows = due_rows(only)
    paused = {flow_id: name for flow_id, *_, name in rows if name}
    names = frozenset(paused.values())
    due = [
        DueFlow(flow_id, due_at, key)
        for flow_id, key, work, due_at, _ in rows
        if due_at is not None and flow_id not in paused and (key is None or can_do(work, names))
    ]
    return due, paused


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

    With `requirement`, it takes the oldest runs that wait for that requirement instead.
    """
    rows = lease_rows(
        flow_id,
        due_by=due_by,
        most=most,
        most_bytes=settings.TOOLSNODE_WORKER_BYTES,
        token=token,
        until=until,
        requirement=requirement,
        only=only,
    )
    records = [RunRecord(*row) for row in rows]
    if records:
        live.announce(live.RUNS)
    return sorted(records, key=lambda record: record.id)


def lease_and_load(
    run_id: str, *, token: int, until: float, except_flows: Collection[int]
) -> tuple[RunRecord, list[Row]] | None:
    """Takes one run if it is due and free, and reads its first steps in the same PostgreSQL statement.

    The caller must announce `live.RUNS`. Doing that here would delay the run's next step.
    """
    if found := lease_with_first_steps(
        run_id, due_by=clock.now(), token=token, until=until, except_flows=except_flows
    ):
        return RunRecord(*found[0]), found[1]
    return None


def check_leases(run_ids: Collection[str], token: int, *, renew_until: float | None) -> dict[str, int]:
    """The revision of each of these runs that is still leased with the token. It can renew those leases."""
    revisions = {stored_id(run_id): revision for run_id, revision in leased_rows(run_ids, token, renew_until)}
    return {run_id: revisions[key] for run_id in run_ids if (key := stored_id(run_id)) in revisions}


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
            finished_at=clock.now_datetime(),
            lease=None,
            due_at=None,
            revision=F("revision") + 1,
        ):
            return
        quote_unreadable(record)
        if record.status not in ENDED:
            count_ended_runs([(record.version_id, str(RunStatus.FAILED))])
        for participant in participants():
            participant.on_corrupt_run(record.id)
        live.announce(live.RUNS, live.run_topic(record.id))
