"""The site's raw SQL on its own tables, for queries that the ORM takes longer to build than to run."""

from django.db import connection

from engine.access import OPERATE_RUNS, READ_RUNS
from engine.runtime import clock
from engine.sql.instances import Condition, InstanceQuery
from toolsnode_site.accounts.roles import GRANTS
from toolsnode_site.models import User

_VALID_TOKEN = """
    FROM toolsnode_site_token AS token JOIN toolsnode_site_user AS account ON account.id = token.user_id
    WHERE digest = {digest} AND is_active AND revoked_at IS NULL
        AND (expires_at IS NULL OR expires_at > {now})"""
_USER_OF_TOKEN = InstanceQuery(
    User, "SELECT {columns}" + _VALID_TOKEN.format(digest="%s", now="%s"), alias="account"
)
_STILL_OF_TOKEN = f"""EXISTS (
    SELECT 1 {_VALID_TOKEN.format(digest="%s", now="%s")}
        AND account.id = %s AND role = %s AND username = %s)"""

STARTING_ROLES = [str(role) for role, granted in GRANTS.items() if granted >= {OPERATE_RUNS, READ_RUNS}]
MAY_START = f"""EXISTS (
    SELECT 1 {_VALID_TOKEN.format(digest="given.credential", now="moment.now")}
        AND account.id = given.started_by_id AND role IN ('{"', '".join(STARTING_ROLES)}'))"""
"""The condition that `engine.transitions.gathered_starts.store_starts` asks for, with a token's digest."""


def user_of_token(digest: str) -> User | None:
    """The active user who has a valid token with this digest. Every API request runs this query."""
    now = connection.ops.adapt_datetimefield_value(clock.now_datetime())
    found = _USER_OF_TOKEN.first(digest, now)
    return found[0] if found else None


def is_still_user_of_token(user: User, digest: str) -> Condition:
    """Holds if `user_of_token` would give this user again, with the same name and role."""
    now = connection.ops.adapt_datetimefield_value(clock.now_datetime())
    return Condition(_STILL_OF_TOKEN, [digest, now, user.pk, user.role, user.username])
