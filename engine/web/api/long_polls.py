"""Lets a request wait for a run to end or to need a person, with no thread and no database connection."""

import time
from uuid import UUID

from engine.core.errors import Deferred
from engine.core.states import RunStatus
from engine.models import Run
from engine.runtime import live
from engine.runtime.batching import Batcher
from engine.runtime.request_threads import give_back_thread

ACTIVE = (RunStatus.QUEUED, RunStatus.RUNNING)
_POLL_SECONDS = 1.0
"""How often the database is asked, in case a live update was lost."""


async def wait_while_active(run_id: UUID, changes: live.Changes, until: float) -> None:
    """Returns once the run may be no longer queued or running, or at `until` by `time.monotonic`."""
    give_back_thread()
    while (now := time.monotonic()) < until:
        # All requests wake at the same moments, so that one query serves them all.
        await changes.wait(min(until - now, _POLL_SECONDS - now % _POLL_SECONDS))
        try:
            if not await _is_active.ask(run_id):
                return
        except Deferred:  # The database is out of reach. The request's own look will say so.
            return


def _are_active(run_ids: list[UUID]) -> list[bool]:
    active = set(Run.objects.filter(id__in=set(run_ids), status__in=ACTIVE).values_list("id", flat=True))
    return [run_id in active for run_id in run_ids]


_is_active = Batcher(_are_active)
