from tests.review.conftest import admin, sign_in, work  # noqa: F401
from tests.support.receivers import receive, receiver, send  # noqa: F401
