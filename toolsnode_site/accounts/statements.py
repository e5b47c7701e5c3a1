"""The site's raw SQL on its own tables, for queries that the ORM takes longer to build than to run."""

from django.db import connection

from engine.runtime import clock
from toolsnode_site.models import User

_USER_OF_TOKEN = """
    SELECT account.* FROM toolsnode_site_token AS token
    JOIN toolsnode_site_user AS account ON account.id = token.user_id
    WHERE digest = %s AND is_active AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > %s)"""


def user_of_token(digest: str) -> User | None:
    """The active user who has a valid token with this digest. Every API request runs this query."""
    now = connection.ops.adapt_datetimefield_value(clock.now_datetime())
    return next(iter(User.objects.raw(_USER_OF_TOKEN, [digest, now])), None)
