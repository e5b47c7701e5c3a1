"""Fixtures for tests that use the product in pytest's own process."""

import pytest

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
