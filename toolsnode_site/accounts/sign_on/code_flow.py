"""The authorization code flow with PKCE: where to send a person, and who came back."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from authlib.oauth2.claims import ClaimsOption
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from django.conf import settings
from django.utils.translation import gettext as _
from joserfc import jwt
from joserfc.errors import ClaimError, ExpiredTokenError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from engine.core.values import JsonObject
from toolsnode_site.accounts.sign_on.errors import SignOnRefused
from toolsnode_site.accounts.sign_on.provider import Provider

# Neither `none` nor an algorithm with a shared secret, whatever the provider says that it supports.
_ALGORITHMS = [*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "Ed25519"]
_CLOCK_SKEW_SECONDS = 60
_UNREADABLE = (JoseError, ValueError, TypeError, LookupError, AttributeError)
"""What the libraries raise for a token or a key of the wrong shape."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What a browser keeps while it is at the provider."""

    next: str
    redirect_uri: str
    state: str = field(default_factory=lambda: secrets.token_hex(16))
    nonce: str = field(default_factory=lambda: secrets.token_hex(16))
    verifier: str = field(default_factory=lambda: secrets.token_hex(32))


def authorization_url(attempt: Attempt) -> str:
    provider = Provider()
    # Some providers send groups only for this scope, and others refuse a scope that they do not know.
    usual = ["profile", "email", *(["groups"] if "groups" in provider.supported("scopes") else [])]
    url: str = prepare_grant_uri(
        provider.endpoint("authorization_endpoint"),
        settings.TOOLSNODE_OIDC_CLIENT_ID,
        "code",
        attempt.redirect_uri,
        list(dict.fromkeys(["openid", *(settings.TOOLSNODE_OIDC_SCOPES or usual)])),
        attempt.state,
        nonce=attempt.nonce,
        code_challenge=create_s256_code_challenge(attempt.verifier),
        code_challenge_method="S256",
    )
    return url


def verified_claims(attempt: Attempt, code: str) -> JsonObject:
    """What the provider says of the person. Where the ID token has no groups, UserInfo is asked too."""
    provider = Provider()
    tokens = provider.redeem(code, attempt.verifier, attempt.redirect_uri)
    claims = _id_token_claims(tokens, provider.keys(), attempt.nonce)
    if settings.TOOLSNODE_OIDC_GROUPS_CLAIM in claims or "userinfo_endpoint" not in provider.metadata:
        return claims
    more = provider.user_info(tokens["access_token"])
    if more.get("sub") != claims["sub"]:
        raise SignOnRefused(_("The provider's answers are about two different people."))
    return more | claims


def _id_token_claims(tokens: JsonObject, keys: Any, nonce: str) -> JsonObject:
    registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
    try:
        token = jwt.decode(tokens["id_token"], KeySet.import_key_set(keys), registry=registry)
    except _UNREADABLE as error:
        raise SignOnRefused(_("The provider's token has no valid signature."), repr(error)) from None
    options: dict[str, ClaimsOption] = {
        "iss": {"essential": True, "value": settings.TOOLSNODE_OIDC_ISSUER},
        "exp": {"essential": True},
    }
    expected = {
        "nonce": nonce,
        "client_id": settings.TOOLSNODE_OIDC_CLIENT_ID,
        "access_token": tokens["access_token"],
    }
    try:
        CodeIDToken(token.claims, token.header, options, expected).validate(leeway=_CLOCK_SKEW_SECONDS)
    except _UNREADABLE as error:
        raise SignOnRefused(_what_is_wrong(error), repr(error)) from None
    return token.claims


def _what_is_wrong(error: Exception) -> str:
    if isinstance(error, ExpiredTokenError):
        return _("The provider's token has expired. If this happens again, a server's clock is wrong.")
    for_others = _("The provider's token is for another audience than this site.")
    by_claim = {
        "iss": _("The provider's token is from another issuer."),
        "aud": for_others,
        "azp": for_others,
        "nonce": _("The provider's token belongs to another sign-in: its nonce differs."),
    }
    claim = error.claim if isinstance(error, ClaimError) else ""
    return by_claim.get(claim) or _("The provider's token is not valid.")
