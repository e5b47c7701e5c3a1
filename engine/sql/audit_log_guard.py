"""Has the database itself refuse to change or remove an audit entry."""

from typing import Any

from django.db import connections, transaction

_TABLE = "engine_auditentry"
_REFUSAL = "'The audit log is append-only.'"
_SQLITE_WHEN = {
    "update": "",
    "delete": "",
    # INSERT OR REPLACE removes a row without firing the trigger on deletes.
    "insert": f"WHEN EXISTS (SELECT 1 FROM {_TABLE} WHERE id = NEW.id)",
}
_STATEMENTS = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS audit_{verb} BEFORE {verb} ON {_TABLE} {when} "
        f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
        for verb, when in _SQLITE_WHEN.items()
    ],
    "postgresql": [
        f"""CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF EXISTS (SELECT FROM {_TABLE}) THEN RAISE {_REFUSAL} USING ERRCODE = 'restrict_violation';
            END IF; RETURN NULL; END $$""",
        f"CREATE OR REPLACE TRIGGER audit_change BEFORE UPDATE OR DELETE ON {_TABLE} "
        "FOR EACH ROW EXECUTE FUNCTION audit_refuse()",
        f"CREATE OR REPLACE TRIGGER audit_truncate BEFORE TRUNCATE ON {_TABLE} "
        "EXECUTE FUNCTION audit_refuse()",
    ],
}


def install(using: str, **signal: Any) -> None:
    """Runs after every `migrate`, because SQLite loses a table's triggers when a migration rebuilds it."""
    connection = connections[using]
    if _TABLE in connection.introspection.table_names():
        with transaction.atomic(using), connection.cursor() as cursor:
            for statement in _STATEMENTS[connection.vendor]:
                cursor.execute(statement)
