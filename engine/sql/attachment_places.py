"""Groups the runs that hold one file by where it stands in them, and by the tasks that they have."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet

from engine.core.values import dump
from engine.sql.reads import fetch


def one_run_of_each_kind(
    runs: QuerySet[Any], tasks: QuerySet[Any], reference: str, agents: Collection[str]
) -> list[UUID]:
    """A few of the runs. If any of `runs` shows the file to some reviewer, then so does one of these.

    That depends only on a run's plan, its tasks, and the steps and input fields that have the `reference`,
    which is JSON text. Items do not see each other, so their numbers are left out, and each item is also
    compared by itself. The turns of the nodes in `agents` do see each other, and keep their numbers.
    `tasks` has rows of a run, a step, a queue and a reason.
    """
    if connection.vendor == "postgresql":
        find, joined, is_nested = "strpos", "string_agg(label, ' ' ORDER BY label)", "TRUE"
        # PostgreSQL cannot take apart JSON that has a NUL.
        fields = r"json_each(replace(run.input, '\u0000', '\u0001')::json)"
        names = "json_array_elements_text(%s::json)"
    else:
        find, joined, is_nested = "instr", "group_concat(label, ' ')", "field.type IN ('object', 'array')"
        fields, names = "json_each(run.input)", "json_each(%s)"
    runs_sql, runs_parameters = runs.values_list("id", "version", "pins", "input").query.sql_with_params()
    tasks_sql, tasks_parameters = tasks.query.sql_with_params()

    def has(*columns: str) -> str:
        return " OR ".join(f"{find}(CAST({each} AS text), (SELECT json FROM sought)) > 0" for each in columns)

    sql = f"""
        WITH sought (json) AS (SELECT CAST(%s AS text)),
        run (id, version, pins, input) AS MATERIALIZED ({runs_sql}),
        task (run, step, queue, reason) AS ({tasks_sql}),
        place (run, step, what) AS (
            SELECT run.id, step, 'task ' || reason || ' ' || queue FROM run JOIN task ON task.run = run.id
            UNION ALL SELECT run.id, name, 'file' FROM run JOIN engine_step AS step ON run_id = run.id
                WHERE {has("step.input", "output", "notes")}
            UNION ALL SELECT run.id, step, 'file' FROM run JOIN engine_earlierresult ON run_id = run.id
                WHERE {has("content")}
            UNION ALL SELECT run.id, '', 'field ' || field.key FROM run, {fields} AS field
                WHERE {is_nested} AND {has("field.value")}
        ),
        split AS (
            SELECT run, step, what, {find}(step, '[') AS opens, CASE
                WHEN substr(step, 1, {find}(step, '[')) IN (SELECT value || '[' FROM {names}) THEN 0
                ELSE {find}(step, ']') END AS closes
            FROM place
        ),
        labelled AS (
            SELECT run, substr(step, 1, closes) AS item, what || ' ' || CASE
                WHEN closes = 0 THEN step ELSE substr(step, 1, opens) || substr(step, closes) END AS label
            FROM split
        ),
        kind AS (
            SELECT run, item, {joined} AS labels FROM (
                SELECT run, 'run' AS item, label FROM labelled
                UNION SELECT run, item, label FROM labelled WHERE item <> '' ORDER BY 1, 2, 3
            ) AS sorted GROUP BY run, item
        )
        SELECT DISTINCT max(CAST(run.id AS text)) FROM kind JOIN run ON run.id = kind.run
        GROUP BY version, pins, item = 'run', labels ORDER BY 1 DESC"""
    parameters = [reference, *runs_parameters, *tasks_parameters, dump(sorted(agents))]
    if connection.vendor == "postgresql":
        with transaction.atomic():
            fetch("SELECT set_config('jit', 'off', true)", [])  # Compiling takes longer than the query.
            rows = fetch(sql, parameters)
    else:
        rows = fetch(sql, parameters)
    return [UUID(id) for (id,) in rows]
