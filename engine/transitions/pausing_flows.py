"""Pauses and resumes flows. Neither writes to a run, so a backlog adds nothing to their cost.

Workers learn which flows are paused from their search for due runs. No permit that they give outlasts that
knowledge by more than `PAUSE_SECONDS`. So once that time has passed, no worker can begin a side effect of a
newly paused flow, even a worker that was frozen meanwhile.
"""

import time
from functools import partial

from django.db import transaction

from engine import access, audit_log
from engine.actors import Actor
from engine.core.errors import Forbidden
from engine.flows.versions import current_ids
from engine.models import Flow
from engine.runtime import clock, wakeups
from engine.runtime.permits import PERMIT_SECONDS

PAUSE_SECONDS = PERMIT_SECONDS + 0.5


@transaction.atomic
def pause_flow(name: str, *, user: Actor) -> None:
    """Returns once no step of the flow can begin. Calls that have begun go on."""
    _set_paused(name, user, paused=True)
    # A second pause waits too, because the first may have been made only a moment ago.
    transaction.on_commit(partial(time.sleep, PAUSE_SECONDS))


@transaction.atomic
def resume_flow(name: str, *, user: Actor) -> None:
    _set_paused(name, user, paused=False)


def _set_paused(name: str, user: Actor, *, paused: bool) -> None:
    if not access.is_operator(user):
        raise Forbidden("Your role may not pause or resume flows.")
    unchanged = Flow.objects.filter(id=current_ids(name)[0], paused_at__isnull=paused)
    if unchanged.update(paused_at=clock.now_datetime() if paused else None):
        audit_log.record("flow.paused" if paused else "flow.resumed", user, flow=name)
        wakeups.wake()
