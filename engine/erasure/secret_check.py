"""Notices that the secret of erasure's digests has changed, which would let an erased start be repeated."""

import logging

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from engine.models import AuditEntry
from engine.subjects.digests import secret_tag

_log = logging.getLogger("toolsnode.erasure")


def check_erasure_secret() -> None:
    """Whoever has set TOOLSNODE_ERASURE_KEY has made a choice, and is only warned."""
    last = AuditEntry.objects.filter(event="run.erased").order_by("id").last()
    if last is None or last.details.get("secret_tag") == secret_tag():
        return
    risk = "so an erased run's idempotency key, event id or file would not be recognised if it came again."
    if not settings.TOOLSNODE_ERASURE_KEY:
        raise ImproperlyConfigured(
            f"The secret key has changed since the last erasure, {risk} Set TOOLSNODE_ERASURE_KEY to the "
            "earlier secret key, or to a new random string if that is lost."
        )
    _log.warning("TOOLSNODE_ERASURE_KEY is not the secret of the last erasure, %s", risk)
