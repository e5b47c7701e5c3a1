"""Inbound webhooks: a signed request starts a run or posts an event, once for each message id."""

import hashlib
import logging
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest
from standardwebhooks.webhooks import WebhookVerificationError

from engine.core.errors import Fault, InvalidInput, TooLarge, ToolError
from engine.core.expressions.compiler import Expression, ExpressionCompiler
from engine.core.values import JsonObject, encode_object
from engine.events.posting import post_event
from engine.models import Event, InboundWebhook
from engine.outbox.signing import signer
from engine.transitions import start_run
from engine.transitions.idempotency_keys import KeyReused, RunPruned, input_digest, webhook_start_key

_log = logging.getLogger("toolsnode.triggers")


def verified_webhook(name: str, request: HttpRequest) -> InboundWebhook | None:
    """Returns the webhook if it is enabled and its secret signed this request within five minutes of now."""
    limit = settings.TOOLSNODE_MAX_WEBHOOK_BYTES
    if int(request.META.get("CONTENT_LENGTH") or 0) > limit or len(request.body) > limit:
        raise TooLarge(
            Fault((), f"The body is over the limit of {limit:,} bytes (TOOLSNODE_MAX_WEBHOOK_BYTES).")
        )
    enabled = InboundWebhook.objects.filter(enabled=True).select_related("flow", "user")
    if not name.isprintable() or not (webhook := enabled.filter(name=name).first()):
        return None
    try:
        signer(webhook).verify(request.body, dict(request.headers), json_parse=False)
    except (WebhookVerificationError, ToolError) as error:
        _log.warning("The webhook '%s' refused a request: %s", webhook.name, error)
        return None
    return webhook


def start_from_message(
    webhook: InboundWebhook, flow: str, message_id: str, input: JsonObject
) -> tuple[UUID, bool]:
    """Starts the message's run unless it exists. Returns the run's id, and whether it is new."""
    key = webhook_start_key(webhook.pk, _digest(message_id))
    try:
        # The sender is not the webhook's user, and may read no attachment.
        run, is_new = start_run(flow, input, user=webhook.user, idempotency_key=key, attachments=())
    except RunPruned as pruned:  # A sender goes on retrying until it gets a success.
        return pruned.run_id, False
    except KeyReused as error:
        raise InvalidInput(Fault(("webhook-id",), error.faults[0].message)) from None
    return run.id, is_new


def post_from_message(webhook: InboundWebhook, message_id: str, input: JsonObject) -> tuple[Event, bool]:
    """Posts the message's event unless it exists. Returns the event, and whether it is new."""
    body_digest = input_digest(encode_object(input, "input"))
    return post_event(
        webhook.event,
        _evaluate(webhook.event_key, input, "key"),
        _evaluate(webhook.event_data, input, "data") if webhook.event_data else input,
        id=message_id,
        user=webhook.user,
        webhook=webhook,
        webhook_message={"id": _digest(message_id), "body": body_digest},
    )


@lru_cache(maxsize=256)
def body_expression(source: str) -> Expression:
    """Compiles an expression in which a message's body is `input`. Raises `InvalidInput`."""
    faults: list[Fault] = []
    expression = ExpressionCompiler(("input",), (), faults).value(source, ())
    if faults:
        raise InvalidInput(*faults)
    return expression


def _evaluate(source: str, input: JsonObject, part: str) -> Any:
    try:
        return body_expression(source).evaluate({"input": input})
    except ToolError as error:
        raise InvalidInput(Fault((part,), str(error))) from None


def _digest(message_id: str) -> str:
    return hashlib.sha256(message_id.encode()).hexdigest()
