"""Runs as they are stored, read into the scheduler's form."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connection

from engine import flows, thresholds
from engine.core.plan import Plan
from engine.core.states import RunStatus, Source, StepStatus
from engine.core.steps import RunState, Step
from engine.core.tree import Tree
from engine.core.values import load, load_optional
from engine.transitions.postgres import execute

RUN_COLUMNS = (
    "id, flow_id, lease, revision, crashes, version_id, pins, started_by_id, "
    "status, input, output, error, shared_data, finished_at, restored, "
    "EXISTS (SELECT 1 FROM engine_callback AS callback WHERE callback.flow_id = engine_run.flow_id), "
    f"{thresholds.STAMP_SQL}"
)
STEP_COLUMNS = (
    "name, status, input, output, source, attempts, error, "
    "started_at, finished_at, wake_at, epoch, notes, history"
)
Row = Sequence[Any]


@dataclass(slots=True)
class RunRecord:
    """A run's row, as of the last time that it was read or written."""

    id: str
    flow_id: int
    lease: int | None
    revision: int
    crashes: int
    version_id: int
    pins: str | None
    user_id: Any
    status: str
    input: str
    output: str | None
    error: str | None
    shared_data: str | None
    finished_at: datetime | None
    restored: bool
    has_callback: bool
    """Read along with the run, so that a commit need not ask."""
    withdrawals: int | None
    """The value of `engine.thresholds.STAMP_SQL`, likewise."""

    def __post_init__(self) -> None:
        self.id = _canonical(self.id)

    @property
    def is_being_cancelled(self) -> bool:
        """Whether `stop_runs` has stopped it, and its steps and tasks have yet to be cancelled."""
        return self.status == RunStatus.CANCELLED and self.finished_at is None

    @property
    def plan(self) -> Plan:
        return flows.plan_of(self.version_id, load_optional(self.pins))

    def tree(self, steps: Iterable[Row] = ()) -> Tree:
        ended = (
            self.finished_at and self.finished_at.replace(tzinfo=self.finished_at.tzinfo or UTC).timestamp()
        )
        pins = load_optional(self.pins)
        run = RunState(
            id=self.id,
            input=self.input,
            version=flows.label_of(self.version_id)[1],
            user_id=self.user_id,
            status=RunStatus(self.status),
            output=self.output,
            error=self.error,
            shared_data=self.shared_data,
            finished_at=ended or None,
            restored=bool(self.restored),
            withdrawn=thresholds.withdrawn_nodes(self.version_id, pins, self.withdrawals),
        )
        return Tree(flows.plan_of(self.version_id, pins), run, map(step_from, steps))


def fetch(sql: str, parameters: Sequence[Any], *, prepare: bool = False) -> list[Row]:
    if prepare and connection.vendor == "postgresql":
        return execute(sql, parameters, prepare=True).fetchall()
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def among(column: str, run_ids: Iterable[str | UUID]) -> tuple[str, str]:
    """A condition that holds for these runs, and its one parameter."""
    keys = [key_of(each) for each in run_ids]
    if len(keys) == 1:
        return f"{column} = %s", keys[0]
    if connection.vendor == "postgresql":
        return f"{column} = ANY(%s::uuid[])", "{" + ",".join(keys) + "}"
    return f"{column} IN (SELECT value FROM json_each(%s))", '["' + '","'.join(keys) + '"]'


def key_of(run_id: str | UUID) -> str:
    """A run's id as SQLite stores it. PostgreSQL reads that form too."""
    return str(run_id).replace("-", "")


def read_runs(run_ids: Collection[str | UUID], *, lock: bool = False) -> list[RunRecord]:
    """`lock` holds their rows until the transaction ends, and does what `limit_idling` does."""
    condition, keys = among("id", run_ids)
    sql = f"SELECT {RUN_COLUMNS} FROM engine_run WHERE {condition}"
    if lock and connection.vendor == "postgresql":
        sql += f" AND {_idling_limit()} IS NOT NULL FOR NO KEY UPDATE"
    return [RunRecord(*row) for row in fetch(sql, [keys], prepare=len(run_ids) == 1)]


def read_steps(run_ids: Sequence[str | UUID]) -> dict[str, list[Row]]:
    steps: dict[str, list[Row]] = {str(each): [] for each in run_ids}
    if run_ids:
        condition, keys = among("run_id", run_ids)
        sql = f"SELECT run_id, {STEP_COLUMNS} FROM engine_step WHERE {condition}"
        for run_id, *step in fetch(sql, [keys], prepare=len(run_ids) == 1):
            steps[_canonical(run_id)].append(step)
    return steps


def limit_idling() -> None:
    """A process that freezes inside this transaction holds its runs' rows for no longer than a lease."""
    if connection.vendor == "postgresql":
        fetch(f"SELECT {_idling_limit()}", [])


def step_from(row: Row) -> Step:
    step = Step(*row)
    step.status = StepStatus(step.status)
    step.source = Source(step.source) if step.source else None
    step.notes = load(row[11] or "{}")
    step.stored_question = step.question
    return step


def _idling_limit() -> str:
    milliseconds = int(max(settings.TOOLSNODE_LEASE_SECONDS, 5) * 1000)
    return f"set_config('idle_in_transaction_session_timeout', '{milliseconds}', true)"


def _canonical(run_id: str | UUID) -> str:
    return str(UUID(run_id) if isinstance(run_id, str) else run_id)
