"""The statement behind `engine.transitions.gathered_starts`."""

from datetime import UTC, datetime

from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from psycopg.errors import DeadlockDetected, LockNotAvailable

from engine.core.values import JsonObject
from engine.sql.postgres import as_json, execute
from engine.sql.reads import stored_id

_FIELDS = {
    "id": "uuid",
    "input": "text",
    "flow_id": "bigint",
    "version_id": "bigint",
    "pins": "text",
    "versions": "text",
    "started_by_id": "bigint",
    "credential": "text",
    "token": "uuid",
    "key": "text",
    "erased_key": "text",
    "input_digest": "text",
}
_VERSIONS_ARE_CURRENT = """NOT EXISTS (
    SELECT 1 FROM {} AS used WHERE NOT EXISTS (
        SELECT 1 FROM engine_flow WHERE name = used.key AND current_id = CAST(used.value AS bigint)))"""
# One look for both forms of the key, so that an erasure which replaces it meanwhile cannot hide it.
_KEY_IS_UNUSED = """(given.key IS NULL OR NOT EXISTS (
    SELECT 1 FROM engine_startkey WHERE flow_id = given.flow_id AND key IN (given.key, given.erased_key)))"""
_INSERT_KEY = "INSERT INTO engine_startkey (flow_id, key, input_digest, first_run)"
_INSERT_TOKEN_RUN = "INSERT INTO engine_tokenrun (run_id, token)"
_INSERT_RUN = """
    INSERT INTO engine_run (id, input, flow_id, version_id, pins, started_by_id,
        created_at, due_at, status, revision, crashes)
    SELECT id, input, flow_id, version_id, pins, started_by_id, now, due_at, 'queued', 0, 0"""
_KEY_WAS_INSERTED = "(key IS NULL OR id IN (SELECT first_run FROM new_keys))"

# Another transaction may hold one start's key, or its flow's row. The lock timeout keeps the other starts
# from waiting for that, and the keys are sorted so that two such statements cannot deadlock.
_POSTGRESQL = f"""
    WITH allowed AS (
        SELECT * FROM json_to_recordset(%s::json) AS given({", ".join(map(" ".join, _FIELDS.items()))}),
            (SELECT %s::timestamptz AS now, %s::float8 AS due_at) AS moment
        WHERE (SELECT set_config('lock_timeout', '100ms', true)) IS NOT NULL
            AND {_VERSIONS_ARE_CURRENT.format("json_each_text(given.versions::json)")} AND {{may_start}}
            AND {_KEY_IS_UNUSED}
    ), new_keys AS (
        {_INSERT_KEY}
        SELECT flow_id, key, input_digest, id FROM allowed WHERE key IS NOT NULL ORDER BY flow_id, key
        ON CONFLICT (flow_id, key) DO NOTHING RETURNING first_run
    ){{token_runs}}
    {_INSERT_RUN} FROM allowed WHERE {_KEY_WAS_INSERTED}
    RETURNING id::text"""
_POSTGRESQL_TOKEN_RUNS = f""", token_runs AS (
        {_INSERT_TOKEN_RUN} SELECT id, token FROM allowed WHERE token IS NOT NULL AND {_KEY_WAS_INSERTED}
    )"""

_SQLITE_ROW = f"""
    (SELECT {", ".join(f":{name} AS {name}" for name in _FIELDS)}) AS given,
    (SELECT :now AS now, :due_at AS due_at) AS moment"""
_SQLITE_RUN = f"""
    {_INSERT_RUN} FROM {_SQLITE_ROW}
    WHERE {_VERSIONS_ARE_CURRENT.format("json_each(given.versions)")} AND {{may_start}}
        AND {_KEY_IS_UNUSED}"""
_SQLITE_KEY = f"{_INSERT_KEY} VALUES (:flow_id, :key, :input_digest, :id)"
_SQLITE_TOKEN_RUN = f"{_INSERT_TOKEN_RUN} VALUES (?, ?)"


def insert_allowed(starts: list[JsonObject], may_start: str, now: float) -> set[str]:
    """Inserts each run that meets `may_start`, whose versions are current and whose key is new, with its key.

    Returns their ids. If this raises, the runs may have been committed all the same.
    """
    moment = datetime.fromtimestamp(now, UTC)
    try:
        if connection.vendor != "postgresql":
            shared = {"now": connection.ops.adapt_datetimefield_value(moment), "due_at": now}
            return _insert_into_sqlite([start | shared for start in starts], may_start)
        token_runs = _POSTGRESQL_TOKEN_RUNS if any(start["token"] for start in starts) else ""
        sql = _POSTGRESQL.format(may_start=may_start, token_runs=token_runs)
        return {row[0] for row in execute(sql, [as_json(starts), moment, now], prepare=True).fetchall()}
    except (DataError, IntegrityError):
        return set()
    except OperationalError as error:
        if isinstance(error.__cause__, LockNotAvailable | DeadlockDetected):
            return set()
        raise


def _insert_into_sqlite(starts: list[JsonObject], may_start: str) -> set[str]:
    sql, inserted = _SQLITE_RUN.format(may_start=may_start), set()
    with transaction.atomic(), connection.wrap_database_errors:
        for start in starts:
            row = start | {"id": stored_id(start["id"])}
            if connection.connection.execute(sql, row).rowcount:
                inserted.add(start["id"])
                if start["key"] is not None:
                    connection.connection.execute(_SQLITE_KEY, row)
                if start["token"]:
                    connection.connection.execute(_SQLITE_TOKEN_RUN, [row["id"], stored_id(start["token"])])
    return inserted
