"""An admin form that was opened before a change must not undo that change."""

import pytest
from django.contrib.auth.models import Group, Permission

from engine.actors import SYSTEM
from engine.flows.versions import publish_flow
from engine.models import InboundWebhook
from review.models import Queue
from tests.support.admin_forms import open_form, save_form
from toolsnode_site.accounts import tokens
from toolsnode_site.models import Token, User

STALE = "changed after you opened the form"


@pytest.fixture(autouse=True)
def signed_in(client, users):
    client.force_login(users["admin"])


def user_page(user):
    return f"/admin/toolsnode_site/user/{user.pk}/change/"


def refused_after(client, page, change, other_page=None):
    """Opens the page, lets another form make the change, and saves the first as it was opened."""
    old = open_form(client, page)
    assert save_form(client, other_page or page, change).status_code == 302
    return STALE in client.post(page, old).text


@pytest.mark.parametrize("change", [{"is_active": []}, {"role": "viewer"}, {"queues": []}], ids=str)
def test_a_stale_user_form_is_refused(client, users, change):
    page = user_page(users["reviewer"])
    assert refused_after(client, page, change)
    now = open_form(client, page)
    assert all(now.get(name, []) in (value, [value]) for name, value in change.items())


def test_a_form_without_its_stamp_is_refused(client, users):
    assert STALE in save_form(client, user_page(users["viewer"]), {"role": "admin", "stamp": []}).text
    assert User.objects.get(username="viewer").role == "viewer"


def test_signing_in_does_not_make_the_users_form_stale(client, users):
    page = user_page(users["viewer"])
    form = open_form(client, page)
    type(client)().force_login(users["viewer"])
    assert client.post(page, form | {"first_name": "Vera"}).status_code == 302


def test_a_stale_queue_form_does_not_bring_a_member_back(client, users):
    page = "/admin/review/queue/elsewhere/change/"
    assert refused_after(client, page, {"queues": []}, user_page(users["outsider"]))
    assert not Queue.objects.get(name="elsewhere").members.exists()


def test_a_stale_group_form_does_not_bring_a_permission_back(client):
    group = Group.objects.create(name="refunds")
    group.permissions.add(Permission.objects.first())
    assert refused_after(client, f"/admin/auth/group/{group.pk}/change/", {"permissions": []})
    assert not group.permissions.exists()


def test_a_stale_token_form_does_not_take_its_expiry_away(client, users):
    tokens.issue(token := Token(user=users["viewer"]), by=SYSTEM)
    page = f"/admin/toolsnode_site/token/{token.pk}/change/"
    assert refused_after(client, page, {"expires_at_0": "2020-01-01", "expires_at_1": "00:00"})
    assert not tokens.is_valid(Token.objects.get())


def test_a_stale_trigger_form_does_not_enable_it_again(client, users):
    flow = publish_flow({"name": "pay", "nodes": {"a": {"tool": "echo"}}}, user=SYSTEM).flow
    hook = InboundWebhook.objects.create(name="hook", flow=flow, user=users["operator"])
    assert refused_after(client, f"/admin/engine/inboundwebhook/{hook.pk}/change/", {"enabled": []})
    assert not InboundWebhook.objects.get().enabled
