"""Who may do what with flows and runs. The site's roles grant these Django permissions."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from engine.actors import Actor, ScopedToken
from engine.core.errors import Forbidden, NotFound
from engine.hooks import review
from engine.models import Run
from engine.models.token_runs import TokenRun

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


def require_start(user: Actor, flow: str, flow_id: int | None = None) -> None:
    """Raises `Forbidden` unless the user may start the flow of this name and, if it is given, this id."""
    if not isinstance(user, ScopedToken):
        require(user, OPERATE_RUNS)
    elif flow not in user.flows or flow_id not in (None, user.flows[flow]):
        raise Forbidden(f"This token may not start that flow. It may start: {_listed(user.flows)}.")


def require_cancel(user: Actor, run_id: UUID) -> None:
    if not isinstance(user, ScopedToken):
        require(user, OPERATE_RUNS)
    elif not has_started(user, run_id):
        raise NotFound(f"There is no run {run_id}.")


def require_event(user: Actor, name: str) -> None:
    if isinstance(user, ScopedToken):
        if name not in user.events:
            raise Forbidden(f"This token may not post that event. It may post: {_listed(user.events)}.")
    elif not is_operator(user):
        raise Forbidden("Your role may not post events.")


def has_started(token: ScopedToken, run_id: UUID) -> bool:
    return TokenRun.objects.filter(run=run_id, token=token.key).exists()


def sees_whole_runs(user: Actor) -> bool:
    """Whether the user sees every step of the runs that they may read. A reviewer does not."""
    return user.has_perm(READ_RUNS) or isinstance(user, ScopedToken)


def readable_runs(user: Actor) -> QuerySet[Run]:
    runs = Run.objects.all()
    if isinstance(user, ScopedToken):
        return runs.filter(token_run__token=user.key)
    return runs if user.has_perm(READ_RUNS) else review.task_access.get().runs_behind_tasks(user, runs)


def readable_run(user: Actor, run_id: UUID) -> Run:
    """The run, or `NotFound`, also where it exists but is not the user's to see."""
    try:
        return readable_runs(user).get(id=run_id)
    except Run.DoesNotExist:
        raise NotFound(f"There is no run {run_id}.") from None


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"
