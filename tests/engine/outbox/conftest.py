from tests.review.conftest import sign_in  # noqa: F401
from tests.support.receivers import channel, receive, receiver, send  # noqa: F401
