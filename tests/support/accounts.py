"""The users of every test: one for each role, and a reviewer of another queue."""

import json
from pathlib import Path

from engine.actors import SYSTEM

PASSWORD = "only-for-tests"
ROLES = {name: name for name in ("admin", "operator", "reviewer", "viewer")} | {"outsider": "reviewer"}


def create_users():
    from django.apps import apps

    from toolsnode_site.models import User

    users = {name: User.objects.create_user(name, password=PASSWORD, role=ROLES[name]) for name in ROLES}
    if apps.is_installed("review"):
        from review.tasks.queues import join_queues

        join_queues(users["reviewer"], ["default"])
        join_queues(users["outsider"], ["elsewhere"])
    return users


def create_token(user, flows=(), events=()):
    from engine.models import Flow
    from toolsnode_site.accounts.tokens import issue
    from toolsnode_site.models import Token

    return issue(
        Token(user=user, events=" ".join(events)), by=SYSTEM, flows=Flow.objects.filter(name__in=flows)
    )


def seed(path):
    """Runs in a deployment's process, and leaves the users' tokens in a file."""
    Path(path).write_text(json.dumps({name: create_token(user) for name, user in create_users().items()}))
