"""The four roles, and the Django permissions that each grants."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from engine.access import OPERATE_RUNS, PUBLISH_FLOWS, READ_FLOWS, READ_RUNS


class Role(models.TextChoices):
    ADMIN = "admin", _("Admin")
    OPERATOR = "operator", _("Operator")
    REVIEWER = "reviewer", _("Reviewer")
    VIEWER = "viewer", _("Viewer")


_VIEWER = frozenset({READ_FLOWS, READ_RUNS, "review.view_task"})
_REVIEWER = frozenset({"review.decide_task"})
_OPERATOR = _VIEWER | _REVIEWER | {OPERATE_RUNS, "review.manage_task"}

GRANTS: dict[str, frozenset[str]] = {
    Role.VIEWER: _VIEWER,
    Role.REVIEWER: _REVIEWER,
    Role.OPERATOR: _OPERATOR,
    Role.ADMIN: _OPERATOR | {PUBLISH_FLOWS},
}
