"""Empties the database after each transactional test, in less time than Django's own flush takes."""

from itertools import chain

import pytest
from django.apps import apps
from django.apps.registry import Apps
from django.core.management.sql import emit_post_migrate_signal
from django.db import OperationalError, connection
from psycopg.errors import DeadlockDetected

from tests.support.waiting import until

# Deleted rows stay in PostgreSQL's files and slow later scans, so past this size it truncates instead.
_MOST_BYTES_TO_DELETE = 2_000_000


@pytest.fixture(scope="session", autouse=True)
def _flush_between_tests():
    """The flush may drop the audit log's guard. It ends with `post_migrate`, which restores it."""
    operations, execute = type(connection.ops), type(connection.ops).execute_sql_flush

    def flush(self, statements):
        close_runner_context()
        if connection.vendor == "sqlite":
            statements = ["DROP TRIGGER IF EXISTS audit_delete", *statements]
        else:
            statements = _postgresql_statements(statements)
        until(lambda: _unless_deadlocked(execute, self, statements))

    def post_migrate(*arguments):
        _restore_permissions(saved_rows)
        # Given no models, Django's own receivers do not work out the permissions again.
        emit_post_migrate_signal(*arguments, apps=Apps())

    saved_rows = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operations, "execute_sql_flush", flush)
        patch.setattr("django.core.management.commands.flush.emit_post_migrate_signal", post_migrate)
        yield


def _restore_permissions(saved_rows):
    """Django makes the content types and permissions once. After later flushes, those rows are put back."""
    from django.contrib.auth.management import create_permissions

    apps.get_model("contenttypes.ContentType").objects.clear_cache()
    with connection.cursor() as cursor:
        for table, rows in saved_rows.items():
            row = f"({', '.join(['%s'] * len(rows[0]))})"
            cursor.execute(f"INSERT INTO {table} VALUES {', '.join([row] * len(rows))}", [*chain(*rows)])
        if not saved_rows:
            for app in apps.get_app_configs():
                create_permissions(app, verbosity=0)
            for table in ("django_content_type", "auth_permission"):
                cursor.execute(f"SELECT * FROM {table}")
                saved_rows[table] = cursor.fetchall()


def _postgresql_statements(truncation):
    """TRUNCATE makes a new file for every table and index, which is far slower than deleting a few rows."""
    tables = [f'"{name}"' for name in connection.introspection.django_table_names(only_existing=True)]
    with connection.cursor() as cursor:
        cursor.execute("SELECT sum(pg_relation_size(name)) FROM unnest(%s::regclass[]) name", [tables])
        if cursor.fetchone()[0] > _MOST_BYTES_TO_DELETE:
            return ["DROP TRIGGER IF EXISTS audit_truncate ON engine_auditentry", *truncation]
    return [
        # Waits for other threads' transactions, whose rows would otherwise appear in the next test.
        f"LOCK TABLE {', '.join(tables)} IN EXCLUSIVE MODE",
        # Turns triggers off: those of the foreign keys, and the audit log's guard.
        "SET LOCAL session_replication_role = replica",
        "; ".join(f"DELETE FROM {table}" for table in tables),
    ]


def close_runner_context():
    """The tools' loop saves its metrics seconds after a batch, which would be in some later test."""
    from engine.runner.context import process_context

    if process_context.cache_info().currsize:
        process_context().close()
        process_context.cache_clear()


def _unless_deadlocked(flush, *arguments):
    """A flush locks every table, in any order, while a daemon thread may be ending its last transaction."""
    try:
        flush(*arguments)
    except OperationalError as error:
        if isinstance(error.__cause__, DeadlockDetected):
            return False
        raise
    return True
