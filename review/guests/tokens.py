"""A link's token is its random key and a signature of that, so a copy of the database opens no link."""

import re
from uuid import UUID

from django.utils.crypto import constant_time_compare, salted_hmac

from engine.core.secrets import LINK_TOKEN_PREFIX

_TOKEN = re.compile(LINK_TOKEN_PREFIX + "([0-9a-f]{32})[0-9a-f]{32}")
_SALT = "review.guests"
"""Links that were sent are signed with this salt, so it must never change."""


def token_of(key: UUID) -> str:
    return LINK_TOKEN_PREFIX + key.hex + salted_hmac(_SALT, key.hex, algorithm="sha256").hexdigest()[:32]


def key_of(token: str) -> UUID | None:
    """None unless this site made the token."""
    found = _TOKEN.fullmatch(token)
    return UUID(found[1]) if found and constant_time_compare(token, token_of(UUID(found[1]))) else None
