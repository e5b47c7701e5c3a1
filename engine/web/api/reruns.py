"""The API's routes for rerunning a step and retrying failed runs."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from ninja import Router

from engine import access, transitions
from engine.core.errors import Fault, TooLarge
from engine.core.limits import LIMITS
from engine.web.api import rerun_schemas, schemas
from engine.web.api.answers import answer, run_answer

router = Router(tags=["runs"])


@router.post("/runs/retry", response=rerun_schemas.Retried)
def retry_runs(request: Any, body: rerun_schemas.RetryBody) -> HttpResponse:
    """Reruns failed runs from the steps that failed them."""
    if len(body.ids) > LIMITS.max_items:
        raise TooLarge(Fault(("ids",), f"There are {len(body.ids):,}, over {LIMITS.describe('max_items')}."))
    results = transitions.retry_failed_runs(
        body.ids,
        version=body.version,
        confirm_effects=body.confirm_effects,
        previews=body.previews,
        user=request.auth,
    )
    retried = [str(run_id) for run_id, why in results.items() if why is None]
    refused = {str(run_id): why for run_id, why in results.items() if why}
    previews = {
        id: why.preview for id, why in refused.items() if isinstance(why, transitions.UnconfirmedRetry)
    }
    return answer(
        {"retried": retried, "refused": {id: str(why) for id, why in refused.items()}, "previews": previews}
    )


@router.post(
    "/runs/{uuid:run_id}/rerun",
    response=schemas.RunOut | rerun_schemas.ImpactOut | rerun_schemas.MoveImpactOut,
)
def rerun_step(request: Any, run_id: UUID, body: rerun_schemas.RerunBody) -> HttpResponse:
    """Executes a step again, replaces its output, or moves the run. A dry run says what would follow."""
    impact = transitions.rerun_step(
        run_id,
        body.node,
        version=body.version,
        output=body.output,
        input=body.input,
        confirm_effects=body.confirm_effects,
        dry_run=body.dry_run,
        preview=body.preview,
        user=request.auth,
    )
    if body.dry_run:
        return answer(asdict(impact))
    return run_answer(request.auth, access.readable_run(request.auth, run_id))
