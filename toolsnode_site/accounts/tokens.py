"""API tokens. They are long and random, so a fast digest guards them as well as a slow one."""

import hashlib
import secrets
from collections.abc import Collection
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import F, Q, QuerySet

from engine import audit_log
from engine.actors import Actor, ScopedToken
from engine.models import Flow
from engine.runtime import clock
from toolsnode_site.accounts import statements
from toolsnode_site.models import Token, User

_SCOPED = "tns_"
"""How the secret of a scoped token begins."""


@transaction.atomic
def issue(token: Token, *, by: Actor, flows: Collection[Flow] = ()) -> str:
    """Saves a new token and returns its secret, which cannot be read again. Flows or events scope it."""
    if flows or token.events:
        token.scope_key, token.needs_operator = uuid4(), token.user.role in statements.STARTING_ROLES
    secret = (_SCOPED if token.scope_key else "tn_") + secrets.token_urlsafe(32)
    token.prefix, token.digest = secret[:9], digest(secret)
    token.save()
    token.flows.add(*flows)
    scope = {kind: names for kind, names in (scope_of(token) or {}).items() if names}
    record("token.created", token, by, expires=token.expires_at and token.expires_at.isoformat(), **scope)
    return secret


def scope_of(token: Token) -> dict[str, list[str]] | None:
    """The names of its flows and events, or None if it has its user's rights."""
    if token.scope_key is None:
        return None
    return {"flows": [flow.name for flow in token.flows.all()], "events": token.events.split()}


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


def authenticate(secret: str) -> User | ScopedToken | None:
    """Who acts with this token, unless it is no longer valid. One query."""
    if not secret.startswith(_SCOPED):
        return statements.user_of_token(digest(secret))
    found = Token.objects.filter(digest=digest(secret)).select_related("user")
    rows: list[Any] = list(
        found.annotate(flow_name=F("flows__name"), flow_id=F("flows"))
    )  # One for each flow.
    if not rows or not is_valid(token := rows[0]):
        return None
    return ScopedToken(
        pk=token.user_id,
        username=token.user.get_username(),
        key=token.scope_key,
        flows={row.flow_name: row.flow_id for row in rows if row.flow_id},
        events=frozenset(token.events.split()),
    )


def is_valid(token: Token) -> bool:
    expired = token.expires_at is not None and token.expires_at <= clock.now_datetime()
    demoted = token.needs_operator and token.user.role not in statements.STARTING_ROLES
    return token.user.is_active and token.revoked_at is None and not (expired or demoted)


def digest(secret: str) -> str:
    # During an upgrade, a server that knows no scopes would give a scoped token a role, so must not find it.
    algorithm = hashlib.sha3_256 if secret.startswith(_SCOPED) else hashlib.sha256
    return algorithm(secret.encode(errors="replace")).hexdigest()
