"""The API's routes for publishing and reading flows."""

from typing import Any

from django.http import HttpResponse
from ninja import Router

from engine import access
from engine.flows import versions
from engine.web.api.answers import answer
from engine.web.api.schemas import Definition, FlowOut, Published

router = Router(tags=["flows"])


@router.put("/flows/{name}", response=Published)
def publish_flow(request: Any, name: str, definition: Definition) -> HttpResponse:
    """Publishes a definition as the flow's next version. An unchanged one keeps its version."""
    version = versions.publish_flow(definition.root, name=name, user=request.auth)
    return answer({"name": name, "version": version.number})


@router.get("/flows/{name}", response=FlowOut)
def read_flow(request: Any, name: str) -> HttpResponse:
    """The flow's current version."""
    access.require(request.auth, access.READ_FLOWS)
    version = versions.current_version(name)
    return answer({"name": name, "version": version.number, "definition": version.definition})
