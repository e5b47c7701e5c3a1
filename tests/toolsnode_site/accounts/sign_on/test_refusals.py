import base64
import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from django.test import Client
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from tests.support.processes import free_port
from toolsnode_site.models import User

CALLBACK = "/login/sso/callback/"


def refused(response, words, status=403):
    assert (response.status_code, User.objects.count()) == (status, 0)
    assert words in response.text
    assert "sessionid" not in response.cookies


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"iss": "https://other.example"}, "another issuer"),
        ({"iss": ...}, "another issuer"),
        ({"aud": "other"}, "another audience"),
        ({"aud": "other", "azp": "toolsnode"}, "another audience"),
        ({"aud": ["toolsnode", "other"], "azp": "other"}, "another audience"),
        ({"nonce": "other"}, "nonce"),
        ({"nonce": ...}, "nonce"),
        ({"exp": 1_000_000}, "has expired"),
        *(({"exp": each}, "not valid") for each in (..., None, "soon")),
        *(({"sub": each}, "not valid") for each in (..., "", 7, "a\0", "s" * 256)),
        *(({"groups": each}, "cannot be read") for each in (7, 0, True, {"it": 1}, {}, ["it", 7], [["it"]])),
        *(({"groups": each}, "None of your groups") for each in (..., None, [], "it,leads", ["IT"], "its")),
        ({"groups": ..., "_claim_names": {"groups": "elsewhere"}}, "too many"),
    ],
)
def test_a_token_with_a_wrong_claim_is_refused(sign_on, claims, words):
    refused(sign_on(**claims), words)


def test_a_token_that_the_provider_did_not_sign_is_refused(sign_on, provider):
    def unsigned(claims):
        parts = ({"alg": "none", "kid": provider.key.kid}, claims)
        return "".join(
            base64.urlsafe_b64encode(json.dumps(each).encode()).decode().strip("=") + "." for each in parts
        )

    def signed(algorithm, key):
        return lambda claims: jwt.encode({"alg": algorithm, "kid": provider.key.kid}, claims, key)

    shared = OctKey.generate_key(parameters={"kid": provider.key.kid})
    for sign in (unsigned, signed("ES256", ECKey.generate_key()), lambda claims: "a.b.c", lambda claims: ""):
        refused(sign_on(sign=sign), "no valid signature")
    provider.replies["/keys"] = 200, {"keys": [shared.as_dict(private=True)]}
    refused(sign_on(sign=signed("HS256", shared)), "no valid signature")


def test_a_new_key_works_at_once_and_the_withdrawn_one_stops(sign_on, provider):
    assert sign_on().status_code == 302
    old = provider.key
    provider.rotate_key()
    assert sign_on().status_code == 302
    assert (
        sign_on(sign=lambda claims: jwt.encode({"alg": "ES256", "kid": old.kid}, claims, old)).status_code
        == 403
    )


def test_a_sign_in_ends_only_in_the_browser_that_began_it_and_only_once(provider, client):
    back = provider.authorize(client.get("/login/sso/")["Location"])
    client.get("/login/sso/")  # Another tab.
    refused(Client().get(CALLBACK, back), "state is unknown")
    for state in ("", "0" * 32, "\0;é"):
        refused(client.get(CALLBACK, back | {"state": state}), "state is unknown")
    assert provider.posted == []
    assert [client.get(CALLBACK, back).status_code for _ in range(2)] == [302, 403]


def test_the_code_is_redeemed_with_its_verifier_and_the_configured_address(provider, client):
    provider.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    location = client.get("/login/sso/", headers={"X-Forwarded-Host": "other.example"})["Location"]
    client.get(CALLBACK, provider.authorize(location))
    asked, [posted] = dict(parse_qsl(urlsplit(location).query)), provider.posted
    assert asked["code_challenge"] == create_s256_code_challenge(posted["code_verifier"])
    assert asked["redirect_uri"] == posted["redirect_uri"] == f"https://flows.example.com{CALLBACK}"
    assert (asked["scope"], posted["client_secret"]) == ("openid profile email", "only+for/tests")


@pytest.mark.parametrize(
    ("path", "reply", "words", "status"),
    [
        ("/token", (401, {"error": "invalid_client"}), "invalid_client", 403),
        ("/token", (400, {"error": "<b>"}), "&lt;b&gt;", 403),
        ("/token", (200, {"access_token": "a"}), "cannot be used", 502),
        ("/token", (500, b"Oops"), "is down", 502),
        ("/keys", (200, b"<html>"), "cannot be used", 502),
        ("/keys", (200, {"keys": 7}), "no valid signature", 403),
        ("/me", (200, {"sub": "s2", "groups": ["it"]}), "two different people", 403),
        (
            "/.well-known/openid-configuration",
            (200, {"issuer": "https://other.example"}),
            "another issuer",
            502,
        ),
    ],
)
def test_a_providers_error_is_a_clear_refusal(provider, client, path, reply, words, status):
    provider.metadata["userinfo_endpoint"] = f"{provider.url}/me"
    back = provider.authorize(client.get("/login/sso/")["Location"], groups=...)
    provider.replies[path] = reply
    refused(client.get(CALLBACK, back), words, status)


def test_a_provider_that_hangs_or_is_down_is_a_clear_refusal(provider, client, settings, caplog):
    back = provider.authorize(client.get("/login/sso/")["Location"])
    settings.TOOLSNODE_OIDC_SECONDS = 0.1
    provider.open.clear()
    refused(client.get(CALLBACK, back), "provider is down", 502)
    assert "did not answer within 0.1 seconds" in caplog.text
    settings.TOOLSNODE_OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    refused(client.get("/login/sso/"), "provider is down", 502)


def test_next_cannot_leave_the_site(sign_on):
    for outside in (
        "https://other.example/",
        "//other.example",
        "/\\other.example",
        "/\t/other.example",
        "javascript:1",
        "logout",
        "/" + "é" * 1000,
    ):
        assert sign_on(next=outside)["Location"] == "/"
    assert sign_on(next="/inbox/?queue=a&q=b")["Location"] == "/inbox/?queue=a&q=b"
