from tests.review.conftest import admin, hold, pause, sign_in, work  # noqa: F401
