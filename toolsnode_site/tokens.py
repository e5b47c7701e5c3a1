"""API tokens. They are long and random, so a fast digest guards them as well as a slow one."""

import hashlib
import secrets

from django.db.models import QuerySet
from django.utils import timezone

from toolsnode_site.models import Token, User


def issue(token: Token) -> str:
    """Saves a new token and returns its secret, which cannot be read again."""
    secret = f"tn_{secrets.token_urlsafe(32)}"
    token.prefix, token.digest = secret[:9], _digest(secret)
    token.save()
    return secret


def revoke(tokens: QuerySet[Token]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def holder(secret: str) -> User | None:
    """The active user whose token this is, unless it has expired or was revoked. One query."""
    try:
        token = Token.objects.select_related("user").get(digest=_digest(secret))
    except Token.DoesNotExist:
        return None
    return token.user if is_valid(token) else None


def is_valid(token: Token) -> bool:
    expired = token.expires_at is not None and token.expires_at <= timezone.now()
    return token.user.is_active and token.revoked_at is None and not expired


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
