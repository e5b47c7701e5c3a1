"""The Django permissions that each role grants."""

from engine.access import OPERATE_RUNS, PUBLISH_FLOWS, READ_FLOWS, READ_RUNS
from toolsnode_site.models import Role

_VIEWER = frozenset({READ_FLOWS, READ_RUNS, "review.view_task"})
_REVIEWER = frozenset({"review.decide_task"})
_OPERATOR = _VIEWER | _REVIEWER | {OPERATE_RUNS, "review.manage_task"}

GRANTS: dict[str, frozenset[str]] = {
    Role.VIEWER: _VIEWER,
    Role.REVIEWER: _REVIEWER,
    Role.OPERATOR: _OPERATOR,
    Role.ADMIN: _OPERATOR | {PUBLISH_FLOWS},
}
