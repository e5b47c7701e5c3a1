"""Fixtures for tests that use the product in pytest's own process."""

import pytest
from django.db import connection

from tests.support.accounts import create_token, create_users
from tests.support.api import InProcessApi
from tests.support.probe import Probe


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
def _flushable_audit_log():
    """The flush between tests must drop the guard. It ends with `post_migrate`, which restores it."""
    drop = {"sqlite": "audit_delete", "postgresql": "audit_truncate ON engine_auditentry"}[connection.vendor]
    operations, flush = type(connection.ops), type(connection.ops).execute_sql_flush
    with pytest.MonkeyPatch.context() as patch:
        first = f"DROP TRIGGER IF EXISTS {drop}"
        patch.setattr(operations, "execute_sql_flush", lambda self, sql: flush(self, [first, *sql]))
        yield
