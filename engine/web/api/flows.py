"""The API's routes for publishing and reading flows."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel

from engine import access
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject
from engine.flows import versions
from engine.flows.warnings import warnings_of_version
from engine.models import Flow, FlowVersion
from engine.runs.page_sizes import StoredBytes, first_that_fit
from engine.web.api.answers import answer
from engine.web.api.paging import Limit
from engine.web.api.schemas import Definition, FlowOut, Published

router = Router(tags=["flows"])


class FlowWarning(BaseModel):
    path: str
    message: str


class PublishedWithWarnings(Published):
    warnings: list[FlowWarning]
    """What is legal, but rarely meant."""


class FlowSummary(Published):
    description: str
    paused: bool


class FlowPage(BaseModel):
    items: list[FlowSummary]
    next: str | None


@router.get("/flows", response=FlowPage)
def list_flows(request: Any, cursor: str | None = None, limit: Limit = 100) -> HttpResponse:
    """The published flows, by name."""
    access.require(request.auth, access.READ_FLOWS)
    published = Flow.objects.filter(current__isnull=False).order_by("name")
    if cursor:
        if not cursor.isprintable():
            raise InvalidInput(Fault(("cursor",), "It is not the `next` of an earlier page."))
        published = published.filter(name__gt=cursor)
    flows = list(published[: limit + 1])
    fitting = first_that_fit(flows[:limit], _definition_sizes)
    current = FlowVersion.objects.only("number", "definition").in_bulk([flow.current_id for flow in fitting])
    items = [_summary(flow, version) for flow in fitting if (version := current.get(flow.current_id))]
    return answer({"items": items, "next": fitting[-1].name if len(flows) > len(fitting) else None})


def _definition_sizes(flows: Sequence[Flow]) -> list[int]:
    """A description is read with its whole definition, so those count toward the size of a page."""
    current = FlowVersion.objects.filter(id__in=[flow.current_id for flow in flows])
    sizes = dict(current.values_list("flow_id", StoredBytes("definition")))
    return [sizes.get(flow.pk, 0) for flow in flows]


def _summary(flow: Flow, version: FlowVersion) -> JsonObject:
    description = version.definition.get("description") or ""
    paused = flow.paused_at is not None
    return {"name": flow.name, "version": version.number, "description": description, "paused": paused}


@router.put("/flows/{name}", response=PublishedWithWarnings)
def publish_flow(request: Any, name: str, definition: Definition) -> HttpResponse:
    """Publishes a definition as the flow's next version. An unchanged one keeps its version."""
    version = versions.publish_flow(definition.root, name=name, user=request.auth)
    warnings = [{"path": each.place, "message": each.message} for each in warnings_of_version(version)]
    return answer({"name": name, "version": version.number, "warnings": warnings})


@router.get("/flows/{name}", response=FlowOut)
def read_flow(request: Any, name: str) -> HttpResponse:
    """The flow's current version."""
    access.require(request.auth, access.READ_FLOWS)
    version = versions.current_version(name)
    return answer({"name": name, "version": version.number, "definition": version.definition})
