"""The API's routes for pausing and resuming a flow."""

from typing import Any

from django.http import HttpResponse
from ninja import Router, Schema

from engine.transitions.pausing_flows import pause_flow, resume_flow
from engine.web.api.answers import answer

router = Router(tags=["flows"])


class FlowState(Schema):
    name: str
    paused: bool


@router.post("/flows/{name}/pause", response=FlowState)
def pause(request: Any, name: str) -> HttpResponse:
    """Answers once no step of the flow can begin. Starts and decisions are still stored."""
    pause_flow(name, user=request.auth)
    return answer({"name": name, "paused": True})


@router.post("/flows/{name}/resume", response=FlowState)
def resume(request: Any, name: str) -> HttpResponse:
    """Lets a paused flow's runs go on."""
    resume_flow(name, user=request.auth)
    return answer({"name": name, "paused": False})
