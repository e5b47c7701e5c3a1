"""Changing a run without locking it first: one statement reads it, and one stores the change.

The second is refused if anyone has written the run in between. The caller then uses `locked_run`, which
cannot lose that race, but takes a round trip to the database for each row that it writes.
"""

from uuid import UUID

from django.db import connection

from engine.sql.partial_reads import run_with_first_steps
from engine.sql.writes import RelatedWrites
from engine.transitions.commits import commit_runs
from engine.transitions.locked_run import LockedRun
from engine.transitions.records import RunRecord


def read_unlocked(run_id: UUID) -> LockedRun | None:
    """The run, or None if only `locked_run` will do. Using it raises `Outdated` if it has since changed.

    Write nothing to the database before `store_if_unchanged`, because there is no transaction.
    """
    if connection.vendor != "postgresql" or not (found := run_with_first_steps(run_id)):
        return None
    record = RunRecord(*found[0])
    return None if record.is_being_cancelled or record.plan.unreadable else LockedRun(record, found[1])


def store_if_unchanged(run: LockedRun, related: RelatedWrites) -> bool:
    """Stores the run's changes and the related rows in one transaction, or else nothing at all."""
    return bool(commit_runs([run.as_commit()], related))
