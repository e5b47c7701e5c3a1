"""Adding a user, changing a password and ending a user's access. Each is written to the audit log."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F

from engine.actors import SYSTEM, Actor
from engine.core.errors import Fault, InvalidInput, printable
from review.tasks.queues import join_queues
from toolsnode_site.accounts import tokens
from toolsnode_site.accounts.audit_log import record_password
from toolsnode_site.models import User


@transaction.atomic
def add_user(name: str, role: str, password: str | None, queues: Iterable[str] = ()) -> User:
    """Makes the whole account or none of it. Without a password, the user can only use tokens."""
    user = User(username=User.normalize_username(printable(name)), role=role)
    user.set_password(password)
    try:
        user.full_clean()
    except ValidationError as error:
        raise InvalidInput(*(Fault((), f"'{name}': {each}") for each in error.messages)) from None
    user.save()
    join_queues(user, queues)
    user.record_event("user.added", by=SYSTEM)
    return user


def set_password(user: User, password: str | None, *, by: Actor) -> None:
    """Writes only the password, so that it cannot undo a deactivation made since the user was read."""
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        record_password(user, by)


def end_sessions_and_tokens(user: User, *, by: Actor) -> None:
    """Ends the user's sessions and revokes their tokens. Reactivating the user does not restore them."""
    User.objects.filter(pk=user.pk).update(session_epoch=F("session_epoch") + 1)
    tokens.revoke(user.tokens.all(), by=by)
