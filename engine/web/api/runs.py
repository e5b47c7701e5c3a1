"""The API's routes for starting, reading and cancelling runs."""

import time
from typing import Annotated, Any, Literal, cast
from uuid import UUID

from channels.db import database_sync_to_async
from django.http import HttpResponse
from ninja import Field, Router

from engine import access, transitions
from engine.runtime import live
from engine.web.api import schemas, steps
from engine.web.api.answers import answer, run_answer
from engine.web.api.long_polls import ACTIVE, UNFINISHED, wait_while

router = Router(tags=["runs"])
router.add_router("", steps.router)

_LONGEST_WAIT = 600


@router.post("/flows/{name}/runs", response={200: schemas.RunOut, 201: schemas.RunOut})
def start_run(request: Any, name: str, body: schemas.StartBody) -> HttpResponse:
    """Starts a run. A used key answers 200 with its run, 422 with another input, or 409 once pruned."""
    run, created = transitions.start_run(
        name, body.input, user=request.auth, idempotency_key=body.idempotency_key
    )
    return run_answer(request.auth, run, 201 if created else 200)


@router.post("/flows/{name}/runs/bulk", response={200: schemas.Started, 201: schemas.Started})
def start_runs(request: Any, name: str, body: schemas.BulkStartBody) -> HttpResponse:
    """Starts a run for each input, or none if any input is refused. A used key answers 200, with its ids."""
    ids, created = transitions.start_bulk(
        name, body.inputs, user=request.auth, idempotency_key=body.idempotency_key
    )
    return answer({"ids": [str(each) for each in ids]}, 201 if created else 200)


@router.get("/runs/{uuid:run_id}", response=schemas.RunOut)
async def read_run(
    request: Any, run_id: UUID, wait: Annotated[float, Field(ge=0)] = 0, until: Literal["ended"] | None = None
) -> HttpResponse:
    """With `wait` (at most 600), answers once the run has ended or needs a person, or after so long.

    With `until=ended`, it goes on waiting while the run needs a person.
    """
    deadline = time.monotonic() + min(wait, _LONGEST_WAIT)
    statuses = UNFINISHED if until else ACTIVE

    def read(last: bool, waited: bool) -> HttpResponse | None:
        user = request.auth
        run = access.readable_run(user, run_id)
        if not last and run.status in statuses:
            return None
        if waited:  # The token may have been revoked meanwhile, or its user's role changed.
            user = request.authenticate_again()
            if not user.has_perm(access.READ_RUNS):
                run = access.readable_run(user, run_id)
        return run_answer(user, run)

    look = database_sync_to_async(read)  # It gives its connection back, so a waiting request holds none.
    if not wait:
        return cast(HttpResponse, await look(last=True, waited=False))
    waited = False
    async with live.watch(live.ended_or_waiting_topic(run_id)) as changes:
        while (response := await look(time.monotonic() >= deadline, waited)) is None:
            await wait_while(run_id, statuses, changes, deadline)
            waited = True
    return cast(HttpResponse, response)


@router.post("/runs/{uuid:run_id}/cancel", response=schemas.RunOut)
def cancel_run(request: Any, run_id: UUID) -> HttpResponse:
    transitions.cancel_run(run_id, user=request.auth)
    return run_answer(request.auth, access.readable_run(request.auth, run_id))
