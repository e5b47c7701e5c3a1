"""Who may do what with flows and runs. The site's roles grant these Django permissions."""

from uuid import UUID

from django.db.models import QuerySet

from engine.actors import Actor
from engine.core.errors import Forbidden, NotFound
from engine.hooks import review
from engine.models import Run

READ_FLOWS = "engine.view_flow"
PUBLISH_FLOWS = "engine.change_flow"
READ_RUNS = "engine.view_run"
OPERATE_RUNS = "engine.operate_run"

_DESCRIPTIONS = {
    READ_FLOWS: "read flows",
    PUBLISH_FLOWS: "publish flows",
    READ_RUNS: "read all runs",
    OPERATE_RUNS: "start, cancel or rerun runs",
}


def require(user: Actor, permission: str) -> None:
    """Raises `Forbidden` unless the user has the permission."""
    if not user.has_perm(permission):
        raise Forbidden(f"Your role may not {_DESCRIPTIONS[permission]}.")


def is_operator(user: Actor) -> bool:
    """Whether the user may start, cancel and rerun runs. Only such a user sees tracebacks."""
    return user.has_perm(OPERATE_RUNS)


def readable_runs(user: Actor) -> QuerySet[Run]:
    runs = Run.objects.all()
    return runs if user.has_perm(READ_RUNS) else review.task_access.get().runs_behind_tasks(user, runs)


def readable_run(user: Actor, run_id: UUID) -> Run:
    """The run, or `NotFound`, also where it exists but is not the user's to see."""
    try:
        return readable_runs(user).get(id=run_id)
    except Run.DoesNotExist:
        raise NotFound(f"There is no run {run_id}.") from None
