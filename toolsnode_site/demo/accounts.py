"""One demo user for each role."""

import json
import secrets
from itertools import count

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import transaction

from engine.actors import SYSTEM
from toolsnode_site.accounts.audit_log import record_password
from toolsnode_site.accounts.changes import add_user
from toolsnode_site.models import Role, User
from toolsnode_site.settings.home import DEMO_RECORD

QUEUES = ["default", "moderation", "receipts", "refunds"]


def set_up_users() -> tuple[dict[Role, User], str]:
    """The users, and the new password that they share.

    A user counts as the demo's only while it has its role and the password that the demo last gave it.
    Any other is left as it is, and the demo's takes another name.
    """
    record = settings.TOOLSNODE_HOME / DEMO_RECORD
    try:
        earlier = json.loads(record.read_text())["password_hash"]
    except (FileNotFoundError, ValueError, KeyError):
        earlier = None
    password = secrets.token_urlsafe(12)
    hashed = make_password(password)
    users = {role: _own_user(role, earlier) for role in Role}
    for user in users.values():
        had_one, user.password = user.has_usable_password(), hashed
        with transaction.atomic():
            user.save(update_fields=["password"])
            if had_one:
                record_password(user, SYSTEM)
    record.write_text(json.dumps({"password_hash": hashed}))
    return users, password


def _own_user(role: Role, password_hash: str | None) -> User:
    if password_hash and (
        user := User.objects.filter(role=role, password=password_hash, is_active=True).first()
    ):
        return user
    names = (f"{role}-demo{number if number > 1 else ''}" if number else role.value for number in count())
    name = next(name for name in names if not User.objects.filter(username=name).exists())
    return add_user(name, role, None, QUEUES if role == Role.REVIEWER else [])
