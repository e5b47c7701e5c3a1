"""Tokens, passwords and deleted flows are each logged, and happen once."""

import io
import re

import pytest
from django.contrib.auth.models import Permission
from django.core.management import call_command

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import AuditEntry, Flow, InboundWebhook
from tests.support.accounts import PASSWORD
from tests.support.admin_forms import open_form, save_form
from toolsnode_site.models import Token, User

TOKENS, NEW = "/admin/toolsnode_site/token/", "long and unusual"


@pytest.fixture(autouse=True)
def signed_in(client, users):
    client.force_login(users["admin"])


def logged(kind):
    entries = AuditEntry.objects.filter(event__startswith=kind).order_by("id")
    return list(entries.values_list("event", "actor", "subject"))


def test_reloading_the_new_token_page_makes_no_second_token(client, users):
    form = open_form(client, f"{TOKENS}add/") | {"user": users["viewer"].pk, "label": "reports"}
    secret = re.search(r'id="token">(tn_[\w-]+)<', client.post(f"{TOKENS}add/", form).text)[1]
    again = client.post(f"{TOKENS}add/", form).text
    token = Token.objects.get()
    assert f"has already made the token {token}" in again
    for _ in range(2):
        client.post(TOKENS, {"action": "revoke", "_selected_action": token.pk})
    assert logged("token.") == [("token.created", "admin", "viewer"), ("token.revoked", "admin", "viewer")]
    details = [entry.details for entry in AuditEntry.objects.all()]
    assert details == [{"token": str(token), "label": "reports"}] * 2
    assert secret not in again + str(details)


def test_changing_a_tokens_expiry_and_deleting_it_are_logged(client, users):
    save_form(client, f"{TOKENS}add/", {"user": users["viewer"].pk})
    page = f"{TOKENS}{Token.objects.get().pk}"
    save_form(client, f"{page}/change/", {"expires_at_0": "2999-01-01", "expires_at_1": "00:00"})
    client.post(f"{page}/delete/", {"post": "yes"})
    assert [event for event, *_ in logged("token.")] == ["token.created", "token.changed", "token.revoked"]


def test_the_token_command_is_logged():
    call_command("token", "create", "viewer", stdout=(out := io.StringIO()))
    for _ in range(2):
        call_command("token", "revoke", out.getvalue().strip(), stdout=io.StringIO())
    assert logged("token.") == [("token.created", "", "viewer"), ("token.revoked", "", "viewer")]


def test_an_admins_password_reset_is_logged_once(client, users):
    page = f"/admin/toolsnode_site/user/{users['viewer'].pk}/password/"
    form = open_form(client, page) | {"password1": NEW, "password2": NEW}
    assert client.post(page, form).status_code == 302
    assert "changed after you opened the form" in client.post(page, form).text
    assert logged("password.") == [("password.changed", "admin", "viewer")]
    assert User.objects.get(username="viewer").check_password(NEW)


@pytest.mark.parametrize("page", ["/password/", "/admin/password_change/"])
def test_changing_ones_own_password_is_logged_once(client, page):
    form = {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}
    assert [client.post(page, form).status_code for _ in range(2)] == [302, 200]
    assert logged("password.") == [("password.changed", "admin", "admin")]


def test_the_password_command_is_logged_and_undoes_no_deactivation(monkeypatch):
    def type_slowly(prompt):
        User.objects.filter(username="viewer").update(is_active=False)
        return NEW

    monkeypatch.setattr("toolsnode_site.management.commands.changepassword.getpass", type_slowly)
    call_command("changepassword", "viewer", stderr=io.StringIO())
    viewer = User.objects.get(username="viewer")
    assert (viewer.check_password(NEW), viewer.is_active) == (True, False)
    assert logged("password.") == [("password.changed", "", "viewer")]


def test_deleting_a_flow_is_logged_once_with_its_triggers(client, users):
    flow = publish_flow({"name": "pay", "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM).flow
    InboundWebhook.objects.create(name="hook", flow=flow, user=users["operator"])
    for _ in range(2):
        client.post(f"/admin/engine/flow/{flow.pk}/delete/", {"post": "yes"})
    entry = AuditEntry.objects.get(event="flow.deleted")
    assert (entry.actor, entry.flow, entry.details) == ("admin", "pay", {"versions": 1, "triggers": ["hook"]})
    assert not Flow.objects.exists()


def test_a_groups_permissions_are_logged(client):
    permission = Permission.objects.first()
    save_form(client, "/admin/auth/group/add/", {"name": "refunds", "permissions": [permission.pk]})
    entry = AuditEntry.objects.get(event="group.changed", subject="refunds")
    assert entry.details == {"permissions": {"from": [], "to": [permission.codename]}}
