"""Inbound webhooks: a signed request starts a run, once for each message id."""

import hashlib
import logging
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest
from standardwebhooks.webhooks import WebhookVerificationError

from engine.core.errors import Fault, InvalidInput, TooLarge, ToolError
from engine.core.values import JsonObject
from engine.models import InboundWebhook
from engine.outbox.signing import signer
from engine.transitions import start_run
from engine.transitions.idempotency_keys import KeyReused, RunPruned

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


def receive(webhook: InboundWebhook, message_id: str, input: JsonObject) -> tuple[UUID, bool]:
    """Starts the message's run unless it exists. Returns the run's id, and whether it is new."""
    key = f"webhook:{webhook.pk}:{hashlib.sha256(message_id.encode()).hexdigest()}"
    try:
        run, is_new = start_run(webhook.flow.name, input, user=webhook.user, idempotency_key=key)
    except RunPruned as pruned:  # A sender goes on retrying until it gets a success.
        return pruned.run_id, False
    except KeyReused as error:
        raise InvalidInput(Fault(("webhook-id",), error.faults[0].message)) from None
    return run.id, is_new
