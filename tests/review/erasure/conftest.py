from tests.engine.events.conftest import post, site  # noqa: F401
