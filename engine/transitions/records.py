"""Runs as they are stored, read into the scheduler's form."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from engine.core.definition.plan import Plan
from engine.core.scheduling.step_state import StepState
from engine.core.scheduling.steps import RunState, StepData
from engine.core.scheduling.tree import Tree
from engine.core.states import RunStatus, Source, StepStatus
from engine.core.values import load_optional
from engine.flows import thresholds, versions
from engine.sql.reads import Row, run_rows, step_rows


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
    output: str | None
    error: str | None
    shared_data: str | None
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
        ended = (
            self.finished_at and self.finished_at.replace(tzinfo=self.finished_at.tzinfo or UTC).timestamp()
        )
        pins = load_optional(self.pins)
        run = RunState(
            id=self.id,
            input=self.input,
            version=versions.label_of(self.version_id)[1],
            user_id=self.user_id,
            status=RunStatus(self.status),
            output=self.output,
            error=self.error,
            shared_data=self.shared_data,
            finished_at=ended or None,
            restored=bool(self.restored),
            withdrawn=thresholds.withdrawn_nodes(self.version_id, pins, self.withdrawals),
        )
        return Tree(versions.plan_of(self.version_id, pins), run, map(step_from, steps))


def read_runs(run_ids: Collection[str | UUID], *, lock: bool = False) -> list[RunRecord]:
    """With `lock`, their rows stay locked until the transaction ends."""
    return [RunRecord(*row) for row in run_rows(run_ids, lock=lock)]


def read_steps(run_ids: Sequence[str | UUID]) -> dict[str, list[Row]]:
    """The rows of each run's steps, for `step_from`."""
    steps: dict[str, list[Row]] = {str(each): [] for each in run_ids}
    if run_ids:
        for run_id, *step in step_rows(run_ids):
            steps[_canonical(run_id)].append(step)
    return steps


def step_from(row: Row) -> StepData:
    """Builds a step from a row that has the columns of `STEP_COLUMNS`."""
    name, status, input, output, source, attempts, error, started, finished, wake_at, epoch, notes = row
    step = StepData(
        name=name,
        status=StepStatus(status),
        input=input,
        output=output,
        source=Source(source) if source else None,
        attempts=attempts,
        error=error,
        started_at=started,
        finished_at=finished,
        wake_at=wake_at,
        epoch=epoch,
        state=StepState.decode(notes),
    )
    step.stored_question = step.question
    return step


def _canonical(run_id: str | UUID) -> str:
    return str(UUID(run_id) if isinstance(run_id, str) else run_id)
