from datetime import timedelta

import pytest
from django.utils import timezone

from engine.actors import SYSTEM
from tests.support.api import InProcessApi
from toolsnode_site.accounts import tokens
from toolsnode_site.models import Token, User


def test_a_token_is_stored_hashed_and_checked_in_one_query(users, django_assert_num_queries):
    secret = tokens.issue(
        Token(user=users["viewer"], expires_at=timezone.now() + timedelta(days=1)), by=SYSTEM
    )
    assert secret[9:] not in str(list(Token.objects.values()))
    with django_assert_num_queries(1):
        assert tokens.authenticate(secret).has_perm("engine.view_run")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: Token.objects.update(expires_at=timezone.now()),
        lambda: tokens.revoke(Token.objects.all(), by=SYSTEM),
        lambda: User.objects.update(is_active=False),
    ],
    ids=["expired", "revoked", "inactive"],
)
def test_a_token_stops_working_at_once(api_as, spoil):
    api = api_as("viewer")
    assert api.get("/runs").status_code == 200
    spoil()
    assert api.get("/runs").status_code == 401


@pytest.mark.parametrize("secret", [None, "tn_wrong", "é\x00"])
def test_a_missing_or_wrong_token_gets_401(db, secret):
    response = InProcessApi(secret).get("/runs")
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert "Authorization: Bearer" in response.json()["detail"]


def test_a_session_does_not_open_the_api(client, users):
    client.force_login(users["admin"])
    assert client.get("/api/v1/runs").status_code == 401


def test_metrics_need_the_token_of_a_user_who_reads_all_runs(client, users):
    def status(name):
        secret = tokens.issue(Token(user=users[name]), by=SYSTEM)
        return client.get("/metrics", headers={"Authorization": f"Bearer {secret}"}).status_code

    assert (client.get("/metrics").status_code, status("reviewer"), status("viewer")) == (401, 403, 200)
