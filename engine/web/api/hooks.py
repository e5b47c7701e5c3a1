"""The route of inbound webhooks. A signature takes the place of a token."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Body, Router, Schema, Status
from ninja.errors import HttpError

from engine.models import InboundWebhook
from engine.triggers import inbound
from engine.web.api.events import EventOut, event_answer

router = Router(tags=["triggers"])


class Received(Schema):
    id: UUID


def _signed(request: HttpRequest) -> InboundWebhook:
    name = request.resolver_match.kwargs["name"] if request.resolver_match else ""
    if webhook := inbound.verified_webhook(name, request):
        return webhook
    raise HttpError(
        401,
        "No enabled webhook of this name signed the request. Check the secret, the headers webhook-id, "
        "webhook-timestamp and webhook-signature, and that the time is within five minutes of now.",
    )


@router.post(
    "/hooks/{name}",
    auth=_signed,
    response={200: Received | EventOut, 201: Received, 202: EventOut},
    url_name="hook",
)
def receive_webhook(request: Any, name: str, body: Body[dict[str, Any] | list[Any]]) -> Any:
    """Starts a run with the body as its input, or with a list as `items`. Or posts the webhook's event.

    A repeated `webhook-id` answers 200, with the same run or event.
    """
    webhook, message_id = request.auth, request.headers["webhook-id"]
    input = {"items": body} if isinstance(body, list) else body
    if webhook.flow is None:
        return event_answer(*inbound.post_from_message(webhook, message_id, input))
    run_id, created = inbound.start_from_message(webhook, webhook.flow.name, message_id, input)
    return Status(201 if created else 200, {"id": run_id})
