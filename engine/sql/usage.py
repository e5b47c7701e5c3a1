"""Adds to the daily usage totals, in the write that stores the runs which used the tokens."""

from collections.abc import Sequence

from django.db import connection

from engine.core.values import JsonObject

_COLUMNS = (
    "day",
    "flow",
    "node",
    "model",
    "requests",
    "prompt_tokens",
    "completion_tokens",
    "cost",
    "unpriced",
)
_INSERT = f"INSERT INTO engine_usagetally ({', '.join(_COLUMNS)})"

POSTGRESQL_ACCEPTED_USAGE = f"""{_INSERT}
    SELECT day, flow, node, model, {", ".join(f"sum({figure})" for figure in _COLUMNS[4:])}
    FROM json_to_recordset(%s::json) AS used(run_id uuid, day date, flow text, node text, model text,
        requests bigint, prompt_tokens bigint, completion_tokens bigint, cost float8, unpriced bigint)
    WHERE (run_id IN (SELECT id FROM accepted)) IS TRUE GROUP BY day, flow, node, model"""
"""A part of a statement whose `accepted` has the runs that it wrote."""


def insert_usage(tallies: Sequence[JsonObject], accepted: set[str]) -> None:
    """Stores the rows of the accepted runs. Call it in the transaction that wrote those."""
    if rows := [[each[column] for column in _COLUMNS] for each in tallies if each["run_id"] in accepted]:
        with connection.cursor() as cursor:
            cursor.executemany(f"{_INSERT} VALUES ({', '.join(['%s'] * len(_COLUMNS))})", rows)
