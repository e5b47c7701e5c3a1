"""Settings of single sign-on. docs/sign-on.md explains them."""

import os
import re
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from toolsnode_site.settings import environment
from toolsnode_site.settings.notices import TOOLSNODE_BASE_URL

ROLES_BY_RANK = ("viewer", "reviewer", "operator", "admin")
"""A person in several groups gets the last of their roles in this order."""
_ISSUER = r"(https://[\w.\[\]:-]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^?#\s]*)?"


def _check_group(name: str, grant: Any) -> None:
    from engine.core.definition.sections import LONGEST_NAME, NAME_PATTERN  # It loads pydantic.

    where = f"TOOLSNODE_OIDC_GROUPS, group '{name}'"
    if not isinstance(grant, dict) or grant.keys() - {"role", "queues"}:
        raise ImproperlyConfigured(f'{where}: write it like {{"role": "reviewer", "queues": ["payments"]}}.')
    if grant.get("role") not in ROLES_BY_RANK:
        raise ImproperlyConfigured(f"{where}: the role must be one of: {', '.join(ROLES_BY_RANK)}.")
    if not isinstance(queues := grant.get("queues", []), list):
        raise ImproperlyConfigured(f"{where}: queues must be a list of names.")
    for queue in queues:
        if not (isinstance(queue, str) and len(queue) <= LONGEST_NAME and re.fullmatch(NAME_PATTERN, queue)):
            raise ImproperlyConfigured(f"{where}: {queue!r} cannot name a queue.")


def _check() -> None:
    together = {
        "TOOLSNODE_OIDC_ISSUER": TOOLSNODE_OIDC_ISSUER,
        "TOOLSNODE_OIDC_CLIENT_ID": TOOLSNODE_OIDC_CLIENT_ID,
        "TOOLSNODE_OIDC_CREDENTIAL": TOOLSNODE_OIDC_CREDENTIAL,
        "TOOLSNODE_OIDC_GROUPS": TOOLSNODE_OIDC_GROUPS,
    }
    if not any(together.values()):
        if not TOOLSNODE_PASSWORDS:
            raise ImproperlyConfigured(
                "TOOLSNODE_PASSWORDS is off and TOOLSNODE_OIDC_ISSUER is not set, so nobody could sign in."
            )
        return
    needed = together | {"TOOLSNODE_BASE_URL": TOOLSNODE_BASE_URL}
    if missing := [name for name, value in needed.items() if not value]:
        raise ImproperlyConfigured(f"Single sign-on also needs {', '.join(missing)}.")
    if not re.fullmatch(_ISSUER, TOOLSNODE_OIDC_ISSUER) or "/.well-known/" in TOOLSNODE_OIDC_ISSUER:
        raise ImproperlyConfigured(
            "TOOLSNODE_OIDC_ISSUER must be like https://id.example.com/realms/staff, without /.well-known/. "
            "Only a provider on this machine may use http."
        )
    # The message does not quote the value, in case it is the secret itself.
    if not os.environ.get(f"TOOLSNODE_CREDENTIAL_{TOOLSNODE_OIDC_CREDENTIAL.upper()}", "").strip():
        raise ImproperlyConfigured(
            "TOOLSNODE_OIDC_CREDENTIAL names no credential. "
            "If it is 'oidc', put the client's secret in TOOLSNODE_CREDENTIAL_OIDC."
        )
    for name, grant in TOOLSNODE_OIDC_GROUPS.items():
        _check_group(name, grant)


TOOLSNODE_PASSWORDS = (
    environment.switch("TOOLSNODE_PASSWORDS") or not environment.text("TOOLSNODE_PASSWORDS").strip()
)
TOOLSNODE_OIDC_ISSUER = environment.text("TOOLSNODE_OIDC_ISSUER").strip()
TOOLSNODE_OIDC_CLIENT_ID = environment.text("TOOLSNODE_OIDC_CLIENT_ID").strip()
TOOLSNODE_OIDC_CREDENTIAL = environment.text("TOOLSNODE_OIDC_CREDENTIAL").strip()
TOOLSNODE_OIDC_GROUPS = environment.json_object("TOOLSNODE_OIDC_GROUPS")
TOOLSNODE_OIDC_GROUPS_CLAIM = environment.text("TOOLSNODE_OIDC_GROUPS_CLAIM").strip() or "groups"
TOOLSNODE_OIDC_SCOPES = environment.text("TOOLSNODE_OIDC_SCOPES").replace(",", " ").split()
TOOLSNODE_OIDC_SECONDS = environment.decimal("TOOLSNODE_OIDC_SECONDS", default=10.0)
TOOLSNODE_OIDC_SESSION_HOURS = environment.decimal("TOOLSNODE_OIDC_SESSION_HOURS", default=12.0)
_check()
