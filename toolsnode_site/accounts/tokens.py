"""API tokens. They are long and random, so a fast digest guards them as well as a slow one."""

import hashlib
import secrets
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from engine import audit_log
from engine.actors import Actor
from engine.runtime import clock
from toolsnode_site.accounts import statements
from toolsnode_site.models import Token, User


@transaction.atomic
def issue(token: Token, *, by: Actor) -> str:
    """Saves a new token and returns its secret, which cannot be read again."""
    secret = f"tn_{secrets.token_urlsafe(32)}"
    token.prefix, token.digest = secret[:9], digest(secret)
    token.save()
    record("token.created", token, by, expires=token.expires_at and token.expires_at.isoformat())
    return secret


def matching(text: str) -> QuerySet[Token]:
    """The tokens of which this is the secret or the prefix."""
    return Token.objects.filter(Q(digest=digest(text)) | Q(prefix=text.removesuffix("…")))


@transaction.atomic
def revoke(tokens: QuerySet[Token], *, by: Actor) -> int:
    """Revokes and logs those that were not revoked before, and counts them."""
    count = 0
    for token in tokens.filter(revoked_at=None).select_related("user").order_by("pk"):
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=clock.now_datetime()):
            record("token.revoked", token, by)
            count += 1
    return count


def record(event: str, token: Token, by: Actor, **details: Any) -> None:
    audit_log.record(event, by, token.user.get_username(), token=str(token), label=token.label, **details)


def authenticate(secret: str) -> User | None:
    """The active user whose token this is, unless it has expired or was revoked. One query."""
    return statements.user_of_token(digest(secret))


def is_valid(token: Token) -> bool:
    expired = token.expires_at is not None and token.expires_at <= clock.now_datetime()
    return token.user.is_active and token.revoked_at is None and not expired


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
