"""Sets and clears `Run.restored`. `engine.restores.detection` notices when to set it."""

from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from engine import access, audit_log
from engine.actors import Actor
from engine.core.errors import Conflict, NotFound
from engine.core.scheduling.restores import release_restored
from engine.core.states import RunStatus, StepStatus
from engine.models import AuditEntry, EventWait, Run, Step
from engine.runtime import clock, live
from engine.transitions.locked_run import locked_run

_AT_A_TIME = 500


def mark_restored() -> int:
    """Marks every run that has not succeeded: a failed or cancelled one may have been rerun since."""
    live.announce(live.RUNS)
    # The new revision makes a worker that holds the run read it again.
    return Run.objects.exclude(status=RunStatus.SUCCEEDED).update(restored=True, revision=F("revision") + 1)


def restored_runs() -> QuerySet[Run]:
    """The unfinished runs whose `once` steps ask a person first. A rerun can add an ended run to them."""
    return Run.objects.filter(restored=True, finished_at=None)


def release_restored_runs(*, user: Actor) -> tuple[int, dict[UUID, str]]:
    """Lets the `once` steps of all `restored_runs` be called.

    Returns how many runs were released, and the reason for each that was not.
    """
    access.require(user, access.OPERATE_RUNS)
    released, after = 0, UUID(int=0)
    refused: dict[UUID, str] = {}
    while ids := list(
        restored_runs().filter(id__gt=after).order_by("id").values_list("id", flat=True)[:_AT_A_TIME]
    ):
        after = ids[-1]
        unpaused = _release_unpaused(ids, user)
        released += len(unpaused)
        for run_id in sorted(set(ids) - unpaused):
            try:
                released += _release(run_id, user)
            except (Conflict, NotFound) as error:
                refused[run_id] = str(error)
    return released, refused


def _release_unpaused(ids: list[UUID], user: Actor) -> set[UUID]:
    """Releases the runs that have no waiting step. That only clears their mark, so one statement does it."""
    with transaction.atomic():
        locked = restored_runs().filter(id__in=ids).order_by("id").select_for_update(no_key=True, of=["self"])
        flows = dict(locked.values_list("id", "flow__name"))
        paused = Step.objects.filter(run_id__in=flows, status=StepStatus.WAITING)
        unpaused = flows.keys() - set(paused.values_list("run_id", flat=True))
        unpaused -= set(EventWait.objects.filter(run__in=flows).values_list("run_id", flat=True))
        _unmark({run_id: flows[run_id] for run_id in unpaused}, user)
    return unpaused


def _release(run_id: UUID, user: Actor) -> bool:
    with locked_run(run_id) as locked:
        if not locked.record.restored or locked.record.finished_at:
            return False
        if released := release_restored(locked.tree, clock.now(), user.get_username()):
            _unmark({run_id: locked.tree.plan.name}, user)
            locked.record.revision += 1
    if not released:
        raise Conflict(
            _(
                "It waits for a person or for an event, and the answer may have come after the backup. Its "
                "`once` steps will ask when they are reached, and can be released then."
            )
        )
    return True


def _unmark(flows: dict[UUID, str], user: Actor) -> None:
    """`flows` maps run ids to flow names. The new revision keeps a worker from pausing a run after this."""
    Run.objects.filter(id__in=flows).update(restored=False, revision=F("revision") + 1)
    AuditEntry.objects.bulk_create(
        audit_log.entry("run.released", user, flow=flow, run=run_id) for run_id, flow in flows.items()
    )
    live.announce(live.RUNS)
