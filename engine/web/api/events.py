"""The API's route for posting events."""

from datetime import datetime
from typing import Any

from django.http import HttpResponse
from ninja import Field, Router
from pydantic import BaseModel

from engine.events.posting import post_event
from engine.models import Event
from engine.web.api.answers import answer
from engine.web.api.schemas import Body

router = Router(tags=["events"])

_TEXT_OR_NUMBER: dict[str, Any] = {"type": ["string", "number"]}


class EventBody(Body):
    name: str
    key: Any = Field(json_schema_extra=_TEXT_OR_NUMBER)
    data: Any = Field(default_factory=dict)
    id: Any = Field(default=None, json_schema_extra=_TEXT_OR_NUMBER)


class EventOut(BaseModel):
    name: str
    key: str
    created_at: datetime


@router.post("/events", response={200: EventOut, 202: EventOut})
def post(request: Any, body: EventBody) -> HttpResponse:
    """Stores an event for the steps that wait for its name and key. A repeated `id` answers 200."""
    return event_answer(*post_event(body.name, body.key, body.data, id=body.id, user=request.auth))


def event_answer(event: Event, is_new: bool) -> HttpResponse:
    created_at = event.created_at.isoformat(timespec="microseconds")
    return answer({"name": event.name, "key": event.key, "created_at": created_at}, 202 if is_new else 200)
