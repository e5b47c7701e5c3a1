from tests.review.conftest import admin, hold, pause, sign_in, work  # noqa: F401
from tests.support.receivers import channel, mailbox, receive, receiver, send  # noqa: F401
