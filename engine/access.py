"""Who may do what with flows and runs. The site's roles grant these Django permissions."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from engine.core.errors import Forbidden, NotFound
from engine.hooks import review
from engine.models import Run

READ_FLOWS = "engine.view_flow"
PUBLISH_FLOWS = "engine.change_flow"
READ_RUNS = "engine.view_run"
OPERATE_RUNS = "engine.operate_run"

_NEEDS = {
    READ_FLOWS: "read flows",
    PUBLISH_FLOWS: "publish flows",
    READ_RUNS: "read all runs",
    OPERATE_RUNS: "start, cancel or rerun runs",
}


def require(user: Any, permission: str) -> None:
    """Raises `Forbidden` unless the user has it. None is the command line, which has every right."""
    if user is not None and not user.has_perm(permission):
        raise Forbidden(f"Your role may not {_NEEDS[permission]}.")


def sees_tracebacks(user: Any) -> bool:
    return user is None or bool(user.has_perm(OPERATE_RUNS))


def readable_runs(user: Any) -> QuerySet[Run]:
    runs = Run.objects.all()
    return (
        runs if user is None or user.has_perm(READ_RUNS) else review.current().runs_behind_tasks(user, runs)
    )


def readable_run(user: Any, run_id: UUID) -> Run:
    """The run, or `NotFound`, also where it exists but is not the user's to see."""
    try:
        return readable_runs(user).get(id=run_id)
    except Run.DoesNotExist:
        raise NotFound(f"There is no run {run_id}.") from None
