"""Changing a run without locking it first: one statement reads it, and one stores the change.

The second is refused if anyone has written the run in between. The caller then uses `locked_run`, which
cannot lose that race, but takes a round trip to the database for each row that it writes.
"""

from engine.sql.partial_reads import run_with_first_steps_query, split_run_row
from engine.sql.reads import Row
from engine.sql.writes import RelatedWrites
from engine.transitions.commits import commit_runs
from engine.transitions.locked_run import LockedRun
from engine.transitions.records import RunRecord


def unlocked_run_query(run_id: str) -> str:
    """A PostgreSQL query of one run, for the caller to join to its own. `run_id` is an expression."""
    return run_with_first_steps_query(run_id)


def read_unlocked(columns: Row) -> LockedRun | None:
    """The run that `unlocked_run_query` found, or None if only `locked_run` will do.

    Using it raises `Outdated` if it has since changed. Write nothing to the database before
    `store_if_unchanged`, because there is no transaction.
    """
    if not columns or columns[0] is None:
        return None
    row, steps = split_run_row(columns)
    record = RunRecord(*row)
    return None if record.is_being_cancelled or record.plan.unreadable else LockedRun(record, steps)


def store_if_unchanged(run: LockedRun, related: RelatedWrites) -> bool:
    """Stores the run's changes and the related rows in one transaction, or else nothing at all."""
    return bool(commit_runs([run.as_commit()], related))
