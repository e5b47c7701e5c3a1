import re

import pytest

from tests.support.admin_forms import save_form
from toolsnode_site.accounts import tokens
from toolsnode_site.models import Token, User

USERS, TOKENS = "/admin/toolsnode_site/user/", "/admin/toolsnode_site/token/"


@pytest.fixture(autouse=True)
def signed_in(client, users):
    client.force_login(users["admin"])


def test_a_user_is_added_and_changed_with_role_and_queues(client):
    passwords = {"password1": "long and unusual", "password2": "long and unusual"}
    client.post(
        f"{USERS}add/", {"username": "second", "role": "reviewer", "queues": ["elsewhere"], **passwords}
    )
    user = User.objects.get(username="second")
    assert (user.role, [queue.name for queue in user.queues.all()]) == ("reviewer", ["elsewhere"])
    assert re.search(r'value="elsewhere"[^>]*checked', client.get(f"{USERS}{user.id}/change/").text)

    save_form(client, f"{USERS}{user.id}/change/", {"role": "admin", "queues": []})
    user.refresh_from_db()
    assert user.is_staff
    assert not user.queues.exists()


@pytest.mark.parametrize("change", [{"role": "viewer"}, {"is_active": []}])
def test_the_only_admin_cannot_lock_everyone_out(client, users, change):
    page = f"{USERS}{users['admin'].id}"
    assert "only admin" in save_form(client, f"{page}/change/", change).text
    assert client.post(f"{page}/delete/", {"post": "yes"}).status_code == 403


def test_a_token_is_shown_once_and_can_be_revoked(client, users):
    response = save_form(client, f"{TOKENS}add/", {"user": users["viewer"].id, "label": "reports"})
    secret = re.search(r'id="token">(tn_[\w-]+)<', response.text)[1]
    assert "no-store" in response["Cache-Control"]
    assert tokens.authenticate(secret) == users["viewer"]

    token = Token.objects.get()
    assert secret not in client.get(TOKENS).text + client.get(f"{TOKENS}{token.id}/change/").text
    client.post(TOKENS, {"action": "revoke", "_selected_action": token.id})
    assert tokens.authenticate(secret) is None
