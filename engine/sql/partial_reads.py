"""Reading some of a run's steps, without their large values. `engine.sql.reads.size_if_large` marks those."""

from collections.abc import Collection
from uuid import UUID

from django.db import connection
from pydantic_core import from_json

from engine.core.values import dump
from engine.sql.reads import RUN_COLUMNS, STEP_COLUMNS, Row, fetch, id_condition, size_if_large, stored_id

FIRST_ROWS = 65
"""A run with fewer rows is read whole, in one query. Of any other, steps are read by name."""
LONGEST_IN_A_ROW = 8 * 1024
"""A longer input, output or `notes` of a step is read by a query of its own, and only if it is used."""


def first_rows_query(run_id: str) -> str:
    """Selects up to `FIRST_ROWS` rows of `STEP_COLUMNS`. `run_id` is a placeholder, or a column."""
    # With a limit that it cannot see, PostgreSQL walks the index and stops. Otherwise, on a table that has
    # not been analyzed, it reads and sorts all the rows of the run.
    return f"""
        SELECT {_light_columns()} FROM engine_step WHERE run_id = {run_id}
        ORDER BY name LIMIT (SELECT {FIRST_ROWS})"""


def first_step_rows(run_ids: Collection[str | UUID]) -> list[Row]:
    """Rows of the run's id and then `STEP_COLUMNS`: up to `FIRST_ROWS` for each run."""
    condition, keys = id_condition("run.id", run_ids)
    if connection.vendor != "postgresql":
        some = f"SELECT rowid FROM engine_step WHERE run_id = run.id ORDER BY name LIMIT {FIRST_ROWS}"
        sql = f"""
            SELECT run_id, {_light_columns("step.")} FROM engine_run AS run CROSS JOIN engine_step AS step
            WHERE {condition} AND step.rowid IN ({some})"""
        return fetch(sql, [keys])
    runs = "(SELECT %s::uuid AS id)" if len(run_ids) == 1 else "(SELECT unnest(%s::uuid[]) AS id)"
    sql = f"SELECT run.id, step.* FROM {runs} AS run, LATERAL ({first_rows_query('run.id')}) AS step"
    return fetch(sql, [keys], prepare=len(run_ids) == 1)


def first_rows_as_json(run_id: str) -> str:
    """`first_rows_query` as one column of a PostgreSQL statement, which `split_run_row` takes apart."""
    return (
        f"(SELECT json_agg(json_build_array({STEP_COLUMNS})) FROM ({first_rows_query(run_id)}) AS step)::text"
    )


def split_run_row(row: Row) -> tuple[Row, list[Row]]:
    """Takes `RUN_COLUMNS` and then `first_rows_as_json`, and gives the run's row and its steps' rows."""
    return row[:-1], from_json(row[-1]) if row[-1] else []


def run_with_first_steps_query(run_id: str) -> str:
    """Selects, on PostgreSQL, the row that `split_run_row` takes. `run_id` is an expression."""
    return f"SELECT {RUN_COLUMNS}, {first_rows_as_json('engine_run.id')} FROM engine_run WHERE id = {run_id}"


def named_step_rows(run_id: str, names: Collection[str]) -> tuple[int | None, list[Row]]:
    """The run's revision, and rows of `STEP_COLUMNS` as of that revision."""
    if connection.vendor == "postgresql":
        # The LIMIT makes each name a look-up. Otherwise the planner may go through all the run's rows.
        one = f"SELECT {_light_columns()} FROM engine_step WHERE run_id = run.id AND name = wanted LIMIT 1"
        sql = f"""
            SELECT run.revision, found.* FROM engine_run AS run LEFT JOIN LATERAL (
                SELECT step.* FROM json_array_elements_text(%s::json) AS wanted, LATERAL ({one}) AS step
            ) AS found ON TRUE WHERE run.id = %s::uuid"""
    else:
        sql = f"""
            SELECT run.revision, {_light_columns("step.")}
            FROM engine_run AS run LEFT JOIN engine_step AS step
            ON step.run_id = run.id AND step.name IN (SELECT value FROM json_each(%s)) WHERE run.id = %s"""
    rows = fetch(sql, [dump(list(names)), stored_id(run_id)], prepare=True)
    return rows[0][0] if rows else None, [row[1:] for row in rows if row[1] is not None]


def step_outputs(run_id: UUID, names: Collection[str]) -> list[Row]:
    """The name and the whole output of each of these steps that has a row."""
    if connection.vendor == "postgresql":
        sql = """
            SELECT step.* FROM json_array_elements_text(%s::json) AS wanted, LATERAL (
                SELECT name, output FROM engine_step WHERE run_id = %s::uuid AND name = wanted LIMIT 1
            ) AS step"""
    else:
        sql = """
            SELECT name, output FROM engine_step
            WHERE name IN (SELECT value FROM json_each(%s)) AND run_id = %s"""
    return fetch(sql, [dump(list(names)), stored_id(run_id)], prepare=True)


def stored_value(run_id: str, step: str, column: str) -> tuple[int | None, str | None]:
    """The run's revision, and one column of a step as of that revision. The empty name means the run."""
    value, parameters = column, [stored_id(run_id)]
    if step:
        value = f"(SELECT {column} FROM engine_step WHERE run_id = run.id AND name = %s)"
        parameters.insert(0, step)
    rows = fetch(f"SELECT revision, {value} FROM engine_run AS run WHERE id = %s", parameters, prepare=True)
    return (rows[0][0], rows[0][1]) if rows else (None, None)


def _light_columns(table: str = "") -> str:
    return ", ".join(
        size_if_large(table + name, LONGEST_IN_A_ROW)
        if name in ("input", "output", "notes")
        else table + name
        for name in STEP_COLUMNS.split(", ")
    )
