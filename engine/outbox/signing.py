"""Standard Webhooks signatures, for messages in both directions."""

from django.utils import timezone
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from engine.credentials import credential
from engine.models.outbox import Signed
from engine.net.failures import misconfigured


def signer(owner: Signed) -> Webhook:
    """Returns the owner's signer.

    Raises `ToolError` if its credential is missing, or is not a signing secret.
    """
    name = owner.secret_credential
    try:
        secret = credential(name) if name else owner.secret
        if secret.startswith("whsec_"):
            return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        pass
    raise misconfigured(f"The credential '{name}' must be whsec_ followed by base64.")


def signed_headers(owner: Signed, message_id: str, body: str) -> dict[str, str]:
    now = timezone.now()
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer(owner).sign(message_id, now, body),
    }
