"""Lets a request wait for a run to end or to need a person, with no thread and no database connection."""

import time
from collections.abc import Collection
from uuid import UUID

from engine.core.errors import Deferred
from engine.core.states import RunStatus
from engine.models import Run
from engine.runtime import live
from engine.runtime.batching import Batcher
from engine.runtime.request_threads import give_back_thread

ACTIVE = (RunStatus.QUEUED, RunStatus.RUNNING)
UNFINISHED = (*ACTIVE, RunStatus.WAITING)
_POLL_SECONDS = 1.0
"""How often the database is asked, in case a live update was lost."""


async def wait_while(run_id: UUID, statuses: Collection[str], changes: live.Changes, until: float) -> None:
    """Returns once the run may have none of these statuses, or at `until` by `time.monotonic`."""
    give_back_thread()
    while (now := time.monotonic()) < until:
        # All requests wake at the same moments, so that one query serves them all.
        await changes.wait(min(until - now, _POLL_SECONDS - now % _POLL_SECONDS))
        try:
            if await _statuses.ask(run_id) not in statuses:
                return
        except Deferred:  # The database is out of reach. The request's own look will say so.
            return


def _read_statuses(run_ids: list[UUID]) -> list[str | None]:
    found = dict(Run.objects.filter(id__in=set(run_ids)).values_list("id", "status"))
    return [found.get(run_id) for run_id in run_ids]


_statuses = Batcher(_read_statuses)
