"""The site's raw SQL on its own tables, for queries that the ORM takes longer to build than to run."""

from django.db import connection

from engine.access import OPERATE_RUNS, READ_RUNS
from engine.runtime import clock
from engine.sql.instances import Condition, InstanceQuery
from toolsnode_site.accounts.roles import GRANTS
from toolsnode_site.models import User

_ANY_VALID_TOKEN = """
    FROM toolsnode_site_token AS token JOIN toolsnode_site_user AS account ON account.id = token.user_id
    WHERE digest = {digest} AND is_active AND revoked_at IS NULL
        AND (expires_at IS NULL OR expires_at > {now})"""
_VALID_TOKEN = _ANY_VALID_TOKEN + " AND scope_key IS NULL"
"""A token that has its user's rights."""
_USER_OF_TOKEN = InstanceQuery(
    User, "SELECT {columns}" + _VALID_TOKEN.format(digest="%s", now="%s"), alias="account"
)
_STILL_OF_TOKEN = f"""EXISTS (
    SELECT 1 {_VALID_TOKEN.format(digest="%s", now="%s")}
        AND account.id = %s AND role = %s AND username = %s)"""

STARTING_ROLES = [str(role) for role, granted in GRANTS.items() if granted >= {OPERATE_RUNS, READ_RUNS}]
_ROLE_MAY_START = f"role IN ({', '.join(map(repr, STARTING_ROLES))})"
_TOKEN_OF_START = f"""
    SELECT 1 {_ANY_VALID_TOKEN.format(digest="given.credential", now="moment.now")}
        AND account.id = given.started_by_id"""
MAY_START = f"EXISTS ({_TOKEN_OF_START} AND scope_key IS NULL AND {_ROLE_MAY_START})"
"""The condition that `engine.transitions.gathered_starts.store_starts` asks for, with a token's digest."""
MAY_START_WITH_SCOPES = f"""EXISTS ({_TOKEN_OF_START} AND CASE
    WHEN scope_key IS NULL THEN {_ROLE_MAY_START}
    ELSE (NOT needs_operator OR {_ROLE_MAY_START}) AND EXISTS (
        SELECT 1 FROM toolsnode_site_token_flows WHERE token_id = token.id AND flow_id = given.flow_id)
    END)"""
"""`MAY_START` for starts among which some come with a scoped token."""


def user_of_token(digest: str) -> User | None:
    """The active user who has a valid, unscoped token with this digest. Most API requests run this query."""
    now = connection.ops.adapt_datetimefield_value(clock.now_datetime())
    found = _USER_OF_TOKEN.first(digest, now)
    return found[0] if found else None


def is_still_user_of_token(user: User, digest: str) -> Condition:
    """Holds if `user_of_token` would give this user again, with the same name and role."""
    now = connection.ops.adapt_datetimefield_value(clock.now_datetime())
    return Condition(_STILL_OF_TOKEN, [digest, now, user.pk, user.role, user.username])
