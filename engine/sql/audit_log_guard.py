"""Has the database itself refuse to change or remove an audit entry, except to blank what was erased."""

from collections.abc import Sequence
from typing import Any

from django.db import connection, connections, transaction

from engine.core.values import dump
from engine.sql.reads import fetch

ERASED = "(erased)"
"""What stands in the place of an erased name, key or comment."""
_ERASABLE = ("comment", "key", "id", "guest")
"""The details that erasure blanks."""
_TABLE = "engine_auditentry"
_REFUSAL = "'The audit log is append-only.'"
_FIXED = ("id", "at", "event", "flow", "run", "subject")
_IDS_A_STATEMENT = 500


def _blanked(vendor: str, details: str) -> str:
    if vendor == "sqlite":
        paths = ", ".join(f"'$.{key}', '{ERASED}'" for key in _ERASABLE)
        return f"json_replace({details}, {paths})"
    # PostgreSQL's JSON functions refuse a NUL, which a comment may have. A quote inside a value is escaped,
    # so the pattern matches only real keys.
    pattern = rf'"({"|".join(_ERASABLE)})":"(?:[^"\\]|\\.)*"'
    return rf"""regexp_replace({details}, $p${pattern}$p$, $p$"\1":"{ERASED}"$p$, 'g')"""


def _actor(row: str) -> str:
    """A guest has no account, and is named by an email address."""
    is_guest = f"""{row}.event = 'task.decided' AND {row}.details LIKE '%"guest":%'"""
    return f"CASE WHEN {is_guest} THEN '{ERASED}' ELSE {row}.actor END"


def _blanking(vendor: str) -> str:
    return f"UPDATE {_TABLE} SET details = {_blanked(vendor, 'details')}, actor = {_actor(_TABLE)}"


def _is_erasure(vendor: str) -> str:
    """Whether an update only blanks details, of a run whose erasure is logged or of an event."""
    same = "IS" if vendor == "sqlite" else "IS NOT DISTINCT FROM"
    unchanged = " AND ".join(f'NEW."{column}" {same} OLD."{column}"' for column in _FIXED)
    return f"""{unchanged} AND NEW.actor = ({_actor("OLD")})
        AND NEW.details {same} {_blanked(vendor, "OLD.details")} AND (
        OLD.event = 'event.posted' AND EXISTS (SELECT 1 FROM {_TABLE} WHERE event = 'run.erased')
        OR EXISTS (SELECT 1 FROM {_TABLE} WHERE run = OLD.run AND event || '' = 'run.erased'))"""


def _sqlite_statements() -> list[str]:
    conditions = {
        "update": f"WHEN NOT ({_is_erasure('sqlite')})",
        "delete": "",
        # INSERT OR REPLACE removes a row without firing the trigger on deletes.
        "insert": f"WHEN EXISTS (SELECT 1 FROM {_TABLE} WHERE id = NEW.id)",
    }
    return [
        statement
        for verb, when in conditions.items()
        for statement in (
            f"DROP TRIGGER IF EXISTS audit_{verb}",
            f"CREATE TRIGGER audit_{verb} BEFORE {verb} ON {_TABLE} {when} "
            f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END",
        )
    ]


def _postgresql_statements(schema: str) -> list[str]:
    path = f"SET search_path = {schema}, pg_temp"  # A temporary table must not stand in for the log.
    return [
        f"""CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql {path} AS $$ BEGIN
            IF TG_OP = 'UPDATE' THEN IF {_is_erasure("postgresql")} THEN RETURN NEW; END IF; END IF;
            IF EXISTS (SELECT FROM {_TABLE}) THEN RAISE {_REFUSAL} USING ERRCODE = 'restrict_violation';
            END IF; RETURN NULL; END $$""",
        f"CREATE OR REPLACE TRIGGER audit_change BEFORE UPDATE OR DELETE ON {_TABLE} "
        "FOR EACH ROW EXECUTE FUNCTION audit_refuse()",
        f"CREATE OR REPLACE TRIGGER audit_truncate BEFORE TRUNCATE ON {_TABLE} "
        "EXECUTE FUNCTION audit_refuse()",
        # It has its owner's rights, so that a role which may only add entries can erase too.
        f"""CREATE OR REPLACE FUNCTION audit_blank(ids bigint[]) RETURNS void LANGUAGE plpgsql
            SECURITY DEFINER {path} AS $$ BEGIN
            IF NOT has_table_privilege(session_user, '{_TABLE}', 'INSERT') THEN RAISE {_REFUSAL}; END IF;
            {_blanking("postgresql")} WHERE id = ANY(ids); END $$""",
    ]


def install(using: str, **signal: Any) -> None:
    """Runs after every `migrate`, because SQLite loses a table's triggers when a migration rebuilds it."""
    database = connections[using]
    if _TABLE in database.introspection.table_names():
        with transaction.atomic(using), database.cursor() as cursor:
            if database.vendor == "sqlite":
                statements = _sqlite_statements()
            else:
                cursor.execute("SELECT quote_ident(current_schema())")
                statements = _postgresql_statements(cursor.fetchone()[0])
            for statement in statements:
                cursor.execute(statement)


def blank_details(entry_ids: Sequence[int]) -> None:
    """The one change that the guard allows."""
    with connection.cursor() as cursor:
        for start in range(0, len(entry_ids), _IDS_A_STATEMENT):
            ids = ", ".join(str(int(each)) for each in entry_ids[start : start + _IDS_A_STATEMENT])
            if connection.vendor == "sqlite":
                cursor.execute(f"{_blanking('sqlite')} WHERE id IN ({ids})")
            else:
                cursor.execute(f"SELECT audit_blank(ARRAY[{ids}]::bigint[])")


def entries_of_event(name: str, key: str) -> list[int]:
    """The ids of the `event.posted` entries with this name and key, found by the start of their details."""
    start = dump({"key": key}).removesuffix("}")
    above, below = (">", "<") if connection.vendor == "sqlite" else ("~>~", "~<~")
    # A comma or a brace follows the key, and both sort before a tilde. `|| ''` keeps the planner from the
    # index on the name, which most events share.
    index = "INDEXED BY audit_by_event_key" if connection.vendor == "sqlite" else ""
    sql = f"""SELECT id FROM {_TABLE} {index}
        WHERE event = 'event.posted' AND details {above} %s AND details {below} %s AND subject || '' = %s"""
    return [id for (id,) in fetch(sql, [start, f"{start}~", name])]
