"""What erasure leaves in the place of a key, so that a repeat is still recognised."""

import hmac

from django.conf import settings

ERASED_KEY_MARK = "\x01"
"""No idempotency key has a control character, so a client cannot send one that is taken for a digest."""


def keyed_digest(text: str) -> str:
    """Without the installation's secret, no guess can be tested against it. This must never change."""
    secret = settings.TOOLSNODE_ERASURE_KEY or settings.SECRET_KEY
    return hmac.digest(secret.encode(errors="surrogateescape"), f"erased:{text}".encode(), "sha256")[
        :16
    ].hex()


def erased_key(key: str) -> str:
    """What an idempotency key is stored as once its run is erased."""
    return ERASED_KEY_MARK + keyed_digest(key)


def secret_tag() -> str:
    """Tells one secret from another."""
    return keyed_digest("")[:8]
