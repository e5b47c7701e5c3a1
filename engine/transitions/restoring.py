"""The mark on runs that came from a backup. `engine.restores` notices when to set it."""

import time
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from engine import access, journal, live
from engine.core.errors import Conflict, NotFound
from engine.core.restores import release_restored
from engine.core.states import RunStatus, StepStatus
from engine.models import AuditEntry, Run, Step
from engine.transitions.held import held_run

_AT_A_TIME = 500


def mark_restored() -> int:
    """Marks every run that has not succeeded: a failed or cancelled one may have been rerun since."""
    live.announce(live.RUNS)
    # The new revision makes a worker that holds the run read it again.
    return Run.objects.exclude(status=RunStatus.SUCCEEDED).update(restored=True, revision=F("revision") + 1)


def restored_runs() -> QuerySet[Run]:
    """The unfinished runs whose `once` steps ask first. One that has ended joins them if it is rerun."""
    return Run.objects.filter(restored=True, finished_at=None)


def release_restored_runs(*, user: Any = None) -> tuple[int, dict[UUID, str]]:
    """Lets the `once` steps of all `restored_runs` be called. Returns how many, and why not the others."""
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


def _release_unpaused(ids: list[UUID], user: Any) -> set[UUID]:
    """Runs with no waiting step have only a mark to lose, which takes one statement for them all."""
    with transaction.atomic():
        locked = restored_runs().filter(id__in=ids).order_by("id").select_for_update(no_key=True, of=["self"])
        flows = dict(locked.values_list("id", "flow__name"))
        paused = Step.objects.filter(run_id__in=flows, status=StepStatus.WAITING)
        unpaused = flows.keys() - set(paused.values_list("run_id", flat=True))
        _unmark({run_id: flows[run_id] for run_id in unpaused}, user)
    return unpaused


def _release(run_id: UUID, user: Any) -> bool:
    with held_run(run_id) as held:
        if not held.record.restored or held.record.finished_at:
            return False
        if released := release_restored(held.tree, time.time(), user.get_username() if user else ""):
            _unmark({run_id: held.tree.plan.name}, user)
            held.record.revision += 1
    if not released:
        raise Conflict(
            _(
                "It waits for a person, who may have answered after the backup. Its `once` steps will ask "
                "when they are reached, and can be released then."
            )
        )
    return True


def _unmark(flows: dict[UUID, str], user: Any) -> None:
    """Takes the name of each run's flow. The new revision keeps a worker from pausing a run after this."""
    Run.objects.filter(id__in=flows).update(restored=False, revision=F("revision") + 1)
    AuditEntry.objects.bulk_create(
        journal.entry("run.released", user, flow=flow, run=run_id) for run_id, flow in flows.items()
    )
    live.announce(live.RUNS)
