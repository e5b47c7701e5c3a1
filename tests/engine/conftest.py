import pytest


@pytest.fixture
def ignored_changes_allowed(monkeypatch):
    """In a random flow, a later `once` step often ignores a random edit, which a run otherwise refuses."""
    monkeypatch.setattr("engine.core.scheduling.ignored_changes.steps_ignoring", lambda address, field: [])
