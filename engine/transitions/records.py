"""Runs as they are stored, read into the scheduler's form."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from engine.core.definition.plan import Plan
from engine.core.scheduling.steps import RunState
from engine.core.scheduling.tree import Tree
from engine.core.states import RunStatus
from engine.core.values import load_optional
from engine.flows import thresholds, versions
from engine.hooks import review
from engine.models import Run
from engine.sql import partial_reads
from engine.sql.reads import Row, run_rows, step_rows
from engine.transitions.step_source import DatabaseSteps, step_from


@dataclass(slots=True)
class RunRecord:
    """A run's row, as of the last time that it was read or written.

    The fields are in the order of `engine.sql.reads.RUN_COLUMNS`. JSON values are kept as text.
    """

    id: str
    flow_id: int
    lease: int | None
    revision: int
    crashes: int
    version_id: int
    pins: str | None
    user_id: int | None
    status: str
    input: str
    """Only its size, if it is large. Read it through the run's tree."""
    output: str | None
    error: str | None
    shared_data: str | None
    usage: str | None
    """As it was read. A commit does not update this."""
    finished_at: datetime | None
    restored: bool
    has_callback: bool
    """Whether the flow has a callback. It is read with the run, so that a commit needs no query for it."""
    withdrawals: int | None
    """A number that changes whenever a threshold is withdrawn or restored. It too is read with the run."""

    def __post_init__(self) -> None:
        self.id = _canonical(self.id)

    @property
    def is_test(self) -> bool:
        return versions.is_test(self.version_id)

    @property
    def is_being_cancelled(self) -> bool:
        """Whether `stop_runs` has stopped it, and its steps and tasks have yet to be cancelled."""
        return self.status == RunStatus.CANCELLED and self.finished_at is None

    @property
    def plan(self) -> Plan:
        return versions.plan_of(self.version_id, load_optional(self.pins))

    def tree(self, steps: Iterable[Row] = ()) -> Tree:
        """The whole run in memory, from the rows that `read_steps` gave."""
        return Tree(self.plan, self._state(self._source()), map(step_from, steps))

    def partial_tree(self, first_steps: Sequence[Row], *, as_it_changes: bool = False) -> Tree:
        """The run from the rows that `read_first_steps` gave. The tree reads more as it needs them.

        This, and any use of the tree, raises `Outdated` if the run has been written by someone else.
        A page, which stores nothing, may take the run `as_it_changes` instead.
        """
        source, has_all_rows = self._source(), len(first_steps) < partial_reads.FIRST_ROWS
        source.checks_revision = not as_it_changes
        if not has_all_rows:  # These items are not likely to be the ones that are needed.
            first_steps = [row for row in first_steps if "[" not in row[0]]
        steps = map(source.step_from, first_steps)
        return Tree(self.plan, self._state(source), steps, source, has_all_rows=has_all_rows)

    def _source(self) -> DatabaseSteps:
        return DatabaseSteps(self.id, lambda: self.revision)

    def _state(self, source: DatabaseSteps) -> RunState:
        ended = (
            self.finished_at and self.finished_at.replace(tzinfo=self.finished_at.tzinfo or UTC).timestamp()
        )
        pins = load_optional(self.pins)
        return RunState(
            id=self.id,
            input=source.left_out("", "input", self.input) or self.input,
            version=versions.label_of(self.version_id)[1],
            user_id=self.user_id,
            status=RunStatus(self.status),
            output=self.output,
            error=self.error,
            shared_data=self.shared_data,
            finished_at=ended or None,
            restored=bool(self.restored),
            withdrawn=thresholds.withdrawn_nodes(self.version_id, pins, self.withdrawals),
            records=_RECORDS,
        )


class _StoredRecords:
    """See `engine.core.scheduling.steps.RunRecords`."""

    def times(self, run_id: str) -> tuple[float | None, float | None]:
        for created, scheduled in Run.objects.filter(id=run_id).values_list("created_at", "scheduled_for"):
            return created.timestamp(), scheduled.timestamp() if scheduled else None
        return None, None

    def is_for_operators(self, run_id: str, step: str, ticket: int) -> bool:
        return review.answers.get().is_for_operators(UUID(run_id), step, ticket)


_RECORDS = _StoredRecords()


def read_runs(run_ids: Collection[str | UUID], *, lock: bool = False) -> list[RunRecord]:
    """With `lock`, their rows stay locked until the transaction ends."""
    return [RunRecord(*row) for row in run_rows(run_ids, lock=lock)]


def read_steps(run_ids: Sequence[str | UUID]) -> dict[str, list[Row]]:
    """The rows of all of each run's steps, with all their values."""
    return _by_run(run_ids, step_rows(run_ids) if run_ids else ())


def read_first_steps(run_ids: Sequence[str | UUID]) -> dict[str, list[Row]]:
    """The rows for each run's `partial_tree`. For a small run with small values, they are all it needs."""
    return _by_run(run_ids, partial_reads.first_step_rows(run_ids) if run_ids else ())


def _by_run(run_ids: Sequence[str | UUID], rows: Iterable[Row]) -> dict[str, list[Row]]:
    steps: dict[str, list[Row]] = {str(each): [] for each in run_ids}
    for run_id, *step in rows:
        steps[_canonical(run_id)].append(step)
    return steps


def _canonical(run_id: str | UUID) -> str:
    """SQLite stores an id without its hyphens."""
    text = str(run_id)
    return text if "-" in text else str(UUID(text))
