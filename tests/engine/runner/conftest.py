from contextlib import closing

import pytest

from tests.support.receivers import receive  # noqa: F401


@pytest.fixture
def runner(transactional_db, api_as, monkeypatch, settings):
    from tests.engine.runner.in_process import Runner  # pytest reads this file before Django is set up.

    settings.TOOLSNODE_GRACE_SECONDS = 0.2
    with closing(Runner(api_as("admin"), monkeypatch)) as runner:
        yield runner
