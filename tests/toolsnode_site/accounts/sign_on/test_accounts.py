import os
import subprocess
import sys

import pytest
from django.core.management import call_command
from django.test import Client

from engine.core.errors import Forbidden
from engine.models import AuditEntry
from engine.runner import execute_batch
from review.models import Task
from review.tasks.claims import claim
from tests.support.accounts import PASSWORD, create_token
from tests.toolsnode_site.accounts.sign_on.providers import environment
from toolsnode_site.models import User


def person(subject="s1"):
    return User.objects.get(identity__subject=subject)


def access():
    summary = person().access_summary()
    return summary["role"], summary["queues"]


def test_a_person_is_their_issuer_and_subject_and_never_their_name_or_address(sign_on, users, provider):
    User.objects.filter(username="admin").update(email="admin@example.com")
    sign_on(preferred_username="Admin", email="admin@example.com", email_verified=True)
    sign_on(preferred_username="another")
    sign_on(sub="s2", preferred_username="admin")
    sign_on(sub="s3", preferred_username=7, email="<a b>\0@example.com")
    assert [person(each).username for each in ("s1", "s2", "s3")] == [
        "Admin-2",
        "admin-3",
        "-a-b-@example.com",
    ]
    first = person()
    type(first.identity).objects.update(issuer="https://former.example")
    sign_on()
    assert User.objects.get(identity__issuer=provider.url) != first
    assert User.objects.get(username="admin").role == "admin"


def test_each_sign_in_applies_the_groups_afresh_and_logs_the_change(sign_on, client):
    sign_on(groups=["auditors", "clerks", "payers", "unmapped"])
    assert access() == ("reviewer", ["default", "payments"])
    assert client.session.get_expiry_age() <= 12 * 3600
    for _ in range(2):
        sign_on(groups="it")
    assert access() == ("admin", [])
    added, changed = AuditEntry.objects.order_by("id")
    assert (added.event, added.subject, changed.event) == ("user.added", "clerk", "user.changed")
    assert changed.details["role"] == {"from": "reviewer", "to": "admin"}


def test_losing_a_group_ends_claims_and_the_tokens_old_rights(transactional_db, sign_on, api_as, client):
    admin = api_as("admin")
    admin.start(flow := admin.publish("{name: ask, nodes: {ask: {tool: human}}}"))
    execute_batch()
    sign_on(groups="leads")
    by_token = Client(headers={"Authorization": f"Bearer {create_token(person())}"})
    assert by_token.get(f"/api/v1/flows/{flow}").status_code == 200
    assert claim(Task.objects.get().pk, person())
    sign_on(groups="payers")
    assert Task.objects.get().claimed_by is None
    assert by_token.get(f"/api/v1/flows/{flow}").status_code == 403

    assert sign_on(Client(), groups=[]).status_code == 403
    assert access() == ("reviewer", [])
    assert sign_on(Client(), groups="leads").status_code == 302
    assert (by_token.get("/api/v1/tasks").status_code, client.get("/inbox/").status_code) == (401, 302)


def test_a_deactivated_user_stays_out(sign_on):
    sign_on()
    User.objects.update(is_active=False)
    response = sign_on(Client(), groups="it")
    assert (response.status_code, access()) == (403, ("reviewer", ["default"]))
    assert "deactivated" in response.text


def test_nobody_can_give_a_password_to_a_user_of_single_sign_on(sign_on, client):
    sign_on(groups="it")
    page = f"/admin/toolsnode_site/user/{person().pk}"
    for url in ("/password/", "/admin/password_change/", f"{page}/password/"):
        assert (client.get(url).status_code, client.post(url).status_code) == (403, 403)
    with pytest.raises(Forbidden, match="single sign-on"):
        call_command("changepassword", "clerk")
    assert not person().has_usable_password()
    assert "Each sign-in sets the role" in client.get(f"{page}/change/").text


def test_passwords_off_closes_every_password_form(sign_on, client, users, settings):
    settings.TOOLSNODE_PASSWORDS = False
    for url in ("/login/", "/admin/login/"):
        assert 'type="password"' not in client.get(url).text
        assert client.post(url, {"username": "admin", "password": PASSWORD}).status_code == 403
    client.force_login(users["admin"])
    pages = "/admin/toolsnode_site/user"
    for url in ("/password/", "/admin/password_change/", f"{pages}/{users['viewer'].pk}/password/"):
        assert (client.get(url).status_code, client.post(url).status_code) == (403, 403)
    assert 'type="password"' not in client.get(f"{pages}/add/").text
    client.post(f"{pages}/add/", {"username": "robot", "role": "viewer", "password1": "x", "password2": "x"})
    assert not User.objects.get(username="robot").has_usable_password()
    with pytest.raises(Forbidden, match="TOOLSNODE_PASSWORDS"):
        call_command("changepassword", "viewer")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOOLSNODE_BASE_URL", ""),
        ("TOOLSNODE_OIDC_CLIENT_ID", ""),
        ("TOOLSNODE_OIDC_ISSUER", "http://id.example.com"),
        ("TOOLSNODE_OIDC_CREDENTIAL", "the-secret-itself"),
        ("TOOLSNODE_OIDC_GROUPS", '{"a": "admin"}'),
        ("TOOLSNODE_OIDC_GROUPS", '{"a": {"role": "boss"}}'),
        ("TOOLSNODE_OIDC_GROUPS", '{"a": {"role": "reviewer", "queues": "payments"}}'),
        ("TOOLSNODE_OIDC_GROUPS", '{"a": {"role": "reviewer", "queues": ["a b"]}}'),
        ("TOOLSNODE_PASSWORDS", "of"),
        ("TOOLSNODE_PASSWORDS", "off"),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    good = {} if value == "off" else environment("https://id.example.com", "https://flows.example.com")
    command = [sys.executable, "-c", "import toolsnode_site.settings"]
    result = subprocess.run(
        command, env={**os.environ, **good, name: value}, capture_output=True, text=True, check=False
    )
    assert name in result.stderr.splitlines()[-1]
    assert "the-secret-itself" not in result.stderr
