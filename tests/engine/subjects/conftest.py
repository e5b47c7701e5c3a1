from tests.engine.runs.conftest import site  # noqa: F401
from tests.review.conftest import sign_in  # noqa: F401
