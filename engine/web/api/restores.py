"""The API's routes for the runs that came from a restored backup."""

from typing import Any

from django.http import HttpResponse
from ninja import Router, Schema

from engine import access
from engine.transitions.restoring import release_restored_runs, restored_runs
from engine.web.api.answers import answer

router = Router(tags=["runs"])


class Restored(Schema):
    restored: int


class Released(Schema):
    released: int
    refused: dict[str, str]


@router.get("/restore", response=Restored)
def read_restore(request: Any) -> HttpResponse:
    """Counts the unfinished runs that came from a backup, whose `once` steps ask a person first."""
    access.require(request.auth, access.READ_RUNS)
    return answer({"restored": restored_runs().count()})


@router.post("/restore/release", response=Released)
def release_restored(request: Any) -> HttpResponse:
    """Lets the `once` steps of all those runs be called."""
    released, refused = release_restored_runs(user=request.auth)
    return answer({"released": released, "refused": {str(run_id): why for run_id, why in refused.items()}})
