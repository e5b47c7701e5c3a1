"""Fixtures for tests that use the product in pytest's own process."""

import pytest
from django.db import OperationalError, connection
from psycopg.errors import DeadlockDetected

from tests.support.accounts import create_token, create_users
from tests.support.api import InProcessApi
from tests.support.probe import Probe
from tests.support.waiting import until


@pytest.fixture
def users(db):
    return create_users()


@pytest.fixture
def api_as(users):
    """Takes a user, the name of one, or None for a caller without a token."""
    return lambda user: InProcessApi(user and create_token(users.get(user, user)))


@pytest.fixture
def probe(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_PROBE", str(tmp_path / "probe"))
    return Probe()


@pytest.fixture(scope="session", autouse=True)
def _flush_between_tests():
    """The flush must drop the audit log's guard. It ends with `post_migrate`, which restores it."""
    drop = {"sqlite": "audit_delete", "postgresql": "audit_truncate ON engine_auditentry"}[connection.vendor]
    operations, flush = type(connection.ops), type(connection.ops).execute_sql_flush

    def flush_alone(self, sql):
        _end_shift()
        until(lambda: _unless_deadlocked(flush, self, [f"DROP TRIGGER IF EXISTS {drop}", *sql]))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operations, "execute_sql_flush", flush_alone)
        yield


def _end_shift():
    """The tools' loop saves its metrics seconds after a batch, which would be in some later test."""
    from engine.runner.batch import process_shift

    if process_shift.cache_info().currsize:
        process_shift().close()
        process_shift.cache_clear()


def _unless_deadlocked(flush, *arguments):
    """A flush locks every table, in any order, while a daemon thread may be ending its last transaction."""
    try:
        flush(*arguments)
    except OperationalError as error:
        if isinstance(error.__cause__, DeadlockDetected):
            return False
        raise
    return True
