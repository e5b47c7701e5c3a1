"""The bulk writes, in the form that each database does fastest."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Model
from psycopg.sql import Literal

from engine.core.values import JsonObject
from engine.sql.instances import insert_from_json, mark_inserted, row_as_json
from engine.sql.postgres import as_json, execute
from engine.sql.reads import STEP_COLUMNS, Row, stored_id
from engine.sql.usage import POSTGRESQL_ACCEPTED_USAGE, insert_usage

_STEP_FIELDS = STEP_COLUMNS.split(", ")
UNCHANGED = ""
"""As a step's input or output, this keeps the value that is stored. No JSON text is empty."""
_UPSERT = "ON CONFLICT (run_id, name) DO UPDATE SET " + ", ".join(
    f"{f} = CASE WHEN excluded.{f} = '' THEN engine_step.{f} ELSE excluded.{f} END"
    if f in ("input", "output")
    else f"{f} = excluded.{f}"
    for f in _STEP_FIELDS[1:]
)
_STEP_RECORD = """run_id uuid, name text, status text, input text, output text, source text, attempts int,
    error text, started_at float8, finished_at float8, wake_at float8, epoch int, notes text"""
_MOST_CHARACTERS = 8_000_000
"""The most text to send in one statement. PostgreSQL takes at most 1 GB."""

_POSTGRESQL_UPDATE_RUNS = """
    UPDATE engine_run AS run
    SET revision = run.revision + 1, status = new.status, output = new.output, error = new.error,
        shared_data = COALESCE(new.shared_data, run.shared_data), usage = COALESCE(new.usage, run.usage),
        finished_at = to_timestamp(new.finished_at),
        lease = CASE WHEN new.release THEN NULL ELSE run.lease END,
        due_at = CASE WHEN new.release THEN new.due_at ELSE run.due_at END
    FROM json_to_recordset(%s::json) AS new(id uuid, lease bigint, revision int, status text, output text,
        error text, shared_data text, usage text, finished_at float8, release boolean, due_at float8)"""
_POSTGRESQL_ACCEPTED_STEPS = f"""
    INSERT INTO engine_step (run_id, {STEP_COLUMNS})
    SELECT * FROM json_to_recordset(%s::json) AS step({_STEP_RECORD})
    WHERE (run_id IN (SELECT id FROM accepted)) IS TRUE
    {_UPSERT}"""
_POSTGRESQL_WRITE = f"""
    WITH accepted AS (
        {_POSTGRESQL_UPDATE_RUNS}
        WHERE run.id = ANY(%s::uuid[]) AND run.id = new.id
            AND run.lease IS NOT DISTINCT FROM new.lease AND run.revision = new.revision
        RETURNING run.id
    ), written AS ({_POSTGRESQL_ACCEPTED_STEPS})
    SELECT id::text FROM accepted"""
_POSTGRESQL_WRITE_ONE = _POSTGRESQL_WRITE.replace("ANY(%s::uuid[])", "%s::uuid")
"""PostgreSQL keeps a plan for this. With an array it plans each time, which takes longer than one write."""
_POSTGRESQL_WITH_USAGE = {
    sql: sql.replace("SELECT id::text", f", used AS ({POSTGRESQL_ACCEPTED_USAGE}) SELECT id::text")
    for sql in (_POSTGRESQL_WRITE, _POSTGRESQL_WRITE_ONE)
}
_POSTGRESQL_WRITE_STEP = f"""
    WITH accepted AS (
        UPDATE engine_run SET revision = revision + 1
        WHERE id = %s::uuid AND lease IS NOT DISTINCT FROM %s::bigint AND revision = %s::int RETURNING id
    )
    INSERT INTO engine_step (run_id, {STEP_COLUMNS})
    SELECT id{", %s" * len(_STEP_FIELDS)} FROM accepted {_UPSERT}"""
_POSTGRESQL_STEPS = f"""
    INSERT INTO engine_step (run_id, {STEP_COLUMNS})
    SELECT * FROM json_to_recordset(%s::json) AS step({_STEP_RECORD}) {_UPSERT}"""
_POSTGRESQL_INSERT = """
    INSERT INTO engine_run (id, input, flow_id, version_id, pins, started_by_id,
        created_at, due_at, status, revision, crashes)
    SELECT id, input, %s, %s, %s, %s, %s, %s, 'queued', 0, 0
    FROM json_to_recordset(%s::json) AS new(id uuid, input text)"""

_SQLITE_RUN = """
    UPDATE engine_run
    SET revision = revision + 1, status = :status, output = :output, error = :error,
        shared_data = COALESCE(:shared_data, shared_data), usage = COALESCE(:usage, usage),
        finished_at = :finished_at,
        lease = IIF(:release, NULL, lease), due_at = IIF(:release, :due_at, due_at)
    WHERE id = :id AND lease IS :lease AND revision = :revision"""
_SQLITE_STEP = (
    f"INSERT INTO engine_step (run_id, {STEP_COLUMNS}) VALUES (%s{', %s' * len(_STEP_FIELDS)}) {_UPSERT}"
)
_SQLITE_INSERT = """
    INSERT INTO engine_run (id, input, flow_id, version_id, pins, started_by_id,
        created_at, due_at, status, revision, crashes)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, 'queued', 0, 0)"""


def insert_runs(
    runs: list[JsonObject],
    *,
    flow_id: int,
    version_id: int,
    pins: str | None,
    started_by_id: int | None,
    created_at: datetime,
    due_at: float,
) -> None:
    """Inserts all of the runs or none. Each has its own `id` and `input`, and they share the rest."""
    created = connection.ops.adapt_datetimefield_value(created_at)
    shared = [flow_id, version_id, pins, started_by_id, created, due_at]
    if connection.vendor != "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(
                _SQLITE_INSERT, [(stored_id(run["id"]), run["input"], *shared) for run in runs]
            )
    elif len(parts := list(_parts(runs))) == 1:
        execute(_POSTGRESQL_INSERT, [*shared, as_json(runs)])
    else:
        with transaction.atomic():
            for part in parts:
                execute(_POSTGRESQL_INSERT, [*shared, as_json(part)])


def write_fenced(
    runs: list[JsonObject], steps: list[JsonObject], tallies: Sequence[JsonObject] = ()
) -> set[str]:
    """Writes each run that still has the lease and the revision given, with its steps. Returns their ids.

    `tallies` are the rows that these runs add to the daily totals of usage.
    """
    if connection.vendor != "postgresql":
        return _write_to_sqlite(runs, steps, tallies)
    run_parts, step_parts = list(_parts(runs)), list(_parts(steps))
    if len(run_parts) == len(step_parts) == 1:
        return _write_to_postgresql(runs, steps, tallies)
    with transaction.atomic():
        accepted = {run_id for part in run_parts for run_id in _write_to_postgresql(part, [])}
        for part in step_parts:
            execute(_POSTGRESQL_STEPS, [as_json([step for step in part if step["run_id"] in accepted])])
        insert_usage(tallies, accepted)
        return accepted


def write_step_fenced(run: JsonObject, step: JsonObject) -> set[str]:
    """`write_fenced` for one step of a run that is otherwise unchanged. A chain of steps makes many."""
    if connection.vendor != "postgresql":
        return _write_to_sqlite([run], [step])
    values = [run["id"], run["lease"], run["revision"], *map(step.get, _STEP_FIELDS)]
    return {run["id"]} if execute(_POSTGRESQL_WRITE_STEP, values, prepare=True).rowcount else set()


class RelatedWrites(NamedTuple):
    """Writes to other tables that are stored with a run's change, in the same statement."""

    update: str
    """An UPDATE that ends with its WHERE clause. Unless it matches a row, nothing at all is stored."""
    parameters: Sequence[object]
    new_rows: Sequence[Model]
    """Unsaved instances. They get their ids if they are stored."""


def write_with_related(run: JsonObject, steps: list[JsonObject], related: RelatedWrites) -> set[str]:
    """`write_fenced` for one run on PostgreSQL, which stores the related writes too, or else nothing."""
    sql = _statement_with_related(related.update, tuple(map(type, related.new_rows)))
    first, *rest = _parts(steps)
    parameters = [
        *(run["id"], run["lease"], run["revision"], *related.parameters),
        *(as_json([run]), as_json(first), *map(row_as_json, related.new_rows)),
    ]
    with transaction.atomic() if rest else nullcontext():
        if not (keys := execute(sql, parameters, prepare=True).fetchone()):
            return set()
        write_steps(chain.from_iterable(rest))
    for instance, key in zip(related.new_rows, keys[1:], strict=True):
        mark_inserted(instance, key)
    return {run["id"]}


@cache
def _statement_with_related(update: str, models: tuple[type[Model], ...]) -> str:
    # Each part waits for the one before it. The run's row is locked first, as in every other transaction.
    inserts = "".join(
        f", new_{index} AS ({insert_from_json(model)} WHERE EXISTS (SELECT FROM accepted) RETURNING id)"
        for index, model in enumerate(models)
    )
    keys = "".join(f", (SELECT id FROM new_{index})" for index in range(len(models)))
    return f"""
        WITH locked AS (
            SELECT id FROM engine_run
            WHERE id = %s::uuid AND lease IS NOT DISTINCT FROM %s::bigint AND revision = %s::int
            FOR NO KEY UPDATE
        ), updated AS (
            {update} AND EXISTS (SELECT FROM locked) RETURNING 1
        ), accepted AS (
            {_POSTGRESQL_UPDATE_RUNS}
            WHERE run.id = (SELECT id FROM locked) AND EXISTS (SELECT FROM updated) RETURNING run.id
        ), written AS ({_POSTGRESQL_ACCEPTED_STEPS}){inserts}
        SELECT id{keys} FROM accepted"""


def write_steps(steps: Iterable[JsonObject]) -> None:
    """Writes more steps of runs that this transaction has written. It takes the rows a part at a time."""
    for part in filter(None, _parts(steps)):
        if connection.vendor == "postgresql":
            execute(_POSTGRESQL_STEPS, [as_json(part)])
        else:
            with connection.cursor() as cursor:
                cursor.executemany(_SQLITE_STEP, list(map(_sqlite_step, part)))


def _sqlite_step(step: JsonObject) -> Row:
    return stored_id(step["run_id"]), *map(step.get, _STEP_FIELDS)


def _write_to_postgresql(
    runs: list[JsonObject], steps: list[JsonObject], tallies: Sequence[JsonObject] = ()
) -> set[str]:
    sql, rows = _POSTGRESQL_WRITE_ONE if len(runs) == 1 else _POSTGRESQL_WRITE, [as_json(steps)]
    if tallies:
        sql, rows = _POSTGRESQL_WITH_USAGE[sql], [*rows, as_json(tallies)]
    if len(runs) == 1:
        cursor = execute(sql, [as_json(runs), runs[0]["id"], *rows], prepare=True)
    else:
        # The ids are part of the text, because the planner does not look at parameters and needs their count.
        ids = Literal("{" + ",".join(run["id"] for run in runs) + "}").as_string()
        cursor = execute(sql.replace("%s::uuid[]", f"{ids}::uuid[]"), [as_json(runs), *rows])
    return {row[0] for row in cursor.fetchall()}


def _write_to_sqlite(
    runs: list[JsonObject], steps: list[JsonObject], tallies: Sequence[JsonObject] = ()
) -> set[str]:
    accepted = set()
    with transaction.atomic(), connection.cursor() as cursor, connection.wrap_database_errors:
        for run in runs:
            ended = run["finished_at"] and datetime.fromtimestamp(run["finished_at"], UTC)
            stored = run | {
                "id": stored_id(run["id"]),
                "usage": run.get("usage"),
                "finished_at": connection.ops.adapt_datetimefield_value(ended),
            }
            if connection.connection.execute(_SQLITE_RUN, stored).rowcount:
                accepted.add(run["id"])
        cursor.executemany(_SQLITE_STEP, [_sqlite_step(step) for step in steps if step["run_id"] in accepted])
        insert_usage(tallies, accepted)
    return accepted


def _parts(rows: Iterable[JsonObject]) -> Iterator[list[JsonObject]]:
    """Splits the rows into parts of a size that one statement can take. There is always at least one."""
    part: list[JsonObject] = []
    size = 0
    for row in rows:
        if size > _MOST_CHARACTERS:
            yield part
            part, size = [], 0
        part.append(row)
        for field in ("input", "output", "notes", "shared_data"):
            if text := row.get(field):
                size += len(text)
    yield part
