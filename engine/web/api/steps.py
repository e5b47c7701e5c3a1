"""The API's routes for the steps of a run that is too large for one answer, and for their histories."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from ninja import Router

from engine import access
from engine.runs import RunView, serializing
from engine.web.api import schemas
from engine.web.api.answers import answer, text_answer
from engine.web.api.paging import Limit

router = Router(tags=["runs"])


@router.get("/runs/{uuid:run_id}/steps", response=schemas.StepPage)
def list_steps(request: Any, run_id: UUID, cursor: str | None = None, limit: Limit = 1000) -> HttpResponse:
    """In the flow's order, each container before its steps. `cursor` also takes a run's `steps_next`."""
    return text_answer(serializing.steps_text(_view(request, run_id), cursor, limit))


@router.get("/runs/{uuid:run_id}/steps/{name}", response=schemas.NamedStep)
def read_step(request: Any, run_id: UUID, name: str) -> HttpResponse:
    return answer(serializing.one_step_json(_view(request, run_id), name))


@router.get("/runs/{uuid:run_id}/steps/{name}/history", response=schemas.HistoryPage)
def list_history(
    request: Any, run_id: UUID, name: str, cursor: str | None = None, limit: Limit = 100
) -> HttpResponse:
    """The results that reruns replaced, oldest first."""
    return answer(serializing.history_json(_view(request, run_id), name, cursor, limit))


def _view(request: Any, run_id: UUID) -> RunView:
    return RunView(access.readable_run(request.auth, run_id), request.auth)
