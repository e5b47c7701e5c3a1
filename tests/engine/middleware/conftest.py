import pytest


@pytest.fixture(autouse=True)
def _database(transactional_db):
    """The layers query from threads, which see only what is committed."""
