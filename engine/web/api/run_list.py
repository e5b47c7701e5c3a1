"""The API's route for listing runs."""

from typing import Any

from django.http import HttpResponse
from ninja import Router

from engine.runs import queries, serializing
from engine.web.api import schemas
from engine.web.api.answers import answer
from engine.web.api.paging import Limit

router = Router(tags=["runs"])


@router.get("/runs", response=schemas.RunPage)
def list_runs(
    request: Any,
    flow: str | None = None,
    status: str | None = None,
    rejected: bool | None = None,
    subject: str | None = None,
    cursor: str | None = None,
    limit: Limit = 100,
) -> HttpResponse:
    """Newest first. `rejected` keeps, or leaves out, the failed runs that a rejection ended.

    `subject` keeps the runs that have it, or had it before a rerun.
    """
    page = queries.list_runs(
        request.auth, flow=flow, status=status, rejected=rejected, subject=subject, cursor=cursor, limit=limit
    )
    return answer(serializing.page_json(page, request.auth))
