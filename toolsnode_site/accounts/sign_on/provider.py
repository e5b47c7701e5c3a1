"""The requests to the provider.

Its metadata and keys are read afresh for each sign-in, so a new key works at once and a withdrawn one stops.
The requests use the engine's client, which bounds a reply's size and the whole exchange's time.
"""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_token_request
from django.conf import settings
from django.utils.translation import gettext as _

from engine.core.errors import ToolError
from engine.core.values import JsonObject
from engine.credentials import credential
from engine.net.client import Request, parse_url, send
from engine.net.failures import excerpt
from toolsnode_site.accounts.sign_on.errors import ProviderFailed, SignOnRefused

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


class Provider:
    def __init__(self) -> None:
        issuer = settings.TOOLSNODE_OIDC_ISSUER
        self.metadata = _fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if self.metadata.get("issuer") != issuer:
            raise ProviderFailed(
                _("The provider names another issuer than this site is set up for."),
                f"TOOLSNODE_OIDC_ISSUER must be exactly its issuer, {excerpt(self.metadata.get('issuer'))}.",
            )
        for name in _ENDPOINTS:
            self.endpoint(name)

    def endpoint(self, name: str) -> str:
        url = self.metadata.get(name)
        schemes = ("https://", settings.TOOLSNODE_OIDC_ISSUER.partition("//")[0] + "//")
        if not (isinstance(url, str) and url.startswith(schemes) and url.isprintable()):
            raise unusable(f"Its metadata has no https address as {name}.")
        return url

    def supported(self, what: str) -> list[Any]:
        listed = self.metadata.get(f"{what}_supported")
        return listed if isinstance(listed, list) else []

    def keys(self) -> JsonObject:
        return _fetch(self.endpoint("jwks_uri"))

    def redeem(self, code: str, verifier: str, redirect_uri: str) -> JsonObject:
        """Exchanges the code for the provider's tokens."""
        methods = self.supported("token_endpoint_auth_methods")
        in_body = "client_secret_post" in methods and "client_secret_basic" not in methods
        client = ClientAuth(
            settings.TOOLSNODE_OIDC_CLIENT_ID,
            credential(settings.TOOLSNODE_OIDC_CREDENTIAL),
            "client_secret_post" if in_body else "client_secret_basic",
        )
        url, headers, body = client.prepare(
            "POST",
            self.endpoint("token_endpoint"),
            {"Content-Type": "application/x-www-form-urlencoded"},
            prepare_token_request("authorization_code", "", redirect_uri, code=code, code_verifier=verifier),
        )
        tokens = _fetch(url, headers, body.encode())
        if "error" in tokens:
            raise refused_by_provider(tokens)
        if not all(isinstance(tokens.get(name), str) for name in ("id_token", "access_token")):
            raise unusable("Its reply lacks the ID token or the access token.")
        return tokens

    def user_info(self, access_token: str) -> JsonObject:
        return _fetch(self.endpoint("userinfo_endpoint"), {"Authorization": f"Bearer {access_token}"})


def refused_by_provider(reply: Mapping[str, Any]) -> SignOnRefused:
    message = _("The provider refused the sign-in (%(error)s).") % {"error": excerpt(reply["error"])[:60]}
    return SignOnRefused(message, excerpt(reply.get("error_description", "")))


def unusable(detail: object) -> ProviderFailed:
    message = _("The sign-on provider is down, or its answer cannot be used. Try again in a moment.")
    return ProviderFailed(message, detail)


def _fetch(url: str, headers: Mapping[str, str] | None = None, body: bytes | None = None) -> JsonObject:
    seconds = settings.TOOLSNODE_OIDC_SECONDS
    try:
        request = Request(
            method="POST" if body else "GET",
            url=parse_url(url),
            headers={"Accept": "application/json", **(headers or {})},
            body=body,
            accept=(400, 401) if body else (),  # The token endpoint's refusals, which name their cause.
            follow_redirects=not body,
            also_allow=[parse_url(settings.TOOLSNODE_OIDC_ISSUER).netloc.decode()],
        )
        found = json.loads(asyncio.run(asyncio.wait_for(send(request), seconds)).body)
    except TimeoutError:
        raise unusable(f"{url} did not answer within {seconds:g} seconds (TOOLSNODE_OIDC_SECONDS).") from None
    except ToolError as error:
        raise unusable(error) from None
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise unusable(f"{url} did not answer with a JSON object.")
    return found
