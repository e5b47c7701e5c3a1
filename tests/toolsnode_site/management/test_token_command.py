import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from toolsnode_site.accounts.tokens import authenticate


def token(*arguments):
    call_command("token", *arguments, stdout=(output := StringIO()))
    return output.getvalue().strip()


def test_tokens_are_listed_and_revoked_by_secret_prefix_or_user(users):
    secrets = [token("create", name, "--days", "1") for name in ("viewer", "viewer", "viewer", "admin")]
    listed = [json.loads(line) for line in token("list", "viewer").splitlines()]
    assert [(line["user"], line["valid"], bool(line["expires_at"])) for line in listed] == [
        ("viewer", True, True)
    ] * 3
    assert not any(secret in token("list") for secret in secrets)
    for place, arguments in enumerate([[secrets[0]], [listed[1]["prefix"]], ["--user", "viewer"]]):
        assert json.loads(token("revoke", *arguments)) == {"revoked": 1}
        assert [authenticate(secret) is None for secret in secrets] == [n <= place for n in range(4)]
    for text in ("tn_", ""):
        with pytest.raises(CommandError, match="No tokens match"):
            token("revoke", text)
