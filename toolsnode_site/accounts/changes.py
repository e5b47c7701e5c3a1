"""Adding a user, changing a password and ending a user's access. Each is written to the audit log."""

from collections.abc import Iterable

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from engine.actors import SYSTEM, Actor
from engine.core.errors import Fault, Forbidden, InvalidInput, printable
from review.tasks.queues import join_queues
from toolsnode_site.accounts import tokens
from toolsnode_site.accounts.audit_log import record_password
from toolsnode_site.accounts.sign_on.models import Identity
from toolsnode_site.models import User


@transaction.atomic
def add_user(name: str, role: str, password: str | None, queues: Iterable[str] = ()) -> User:
    """Makes the whole account or none of it. Without a password, the user can only use tokens."""
    user = User(username=User.normalize_username(printable(name)), role=role)
    if password is not None:
        require_passwords()
    user.set_password(password)
    try:
        user.full_clean()
    except ValidationError as error:
        raise InvalidInput(*(Fault((), f"'{name}': {each}") for each in error.messages)) from None
    user.save()
    join_queues(user, queues)
    user.record_event("user.added", by=SYSTEM)
    return user


def why_no_password(user: User | None = None) -> str:
    """Why this user, or without one anybody, can have no password. Empty if they can."""
    if not settings.TOOLSNODE_PASSWORDS:
        return _("Passwords are turned off on this site (TOOLSNODE_PASSWORDS).")
    if user and Identity.objects.filter(user=user).exists():
        # With a password, they could still get in after the provider has removed them.
        return _("This account uses single sign-on, and can have no password.")
    return ""


def require_passwords(user: User | None = None) -> None:
    if why := why_no_password(user):
        raise Forbidden(why)


def set_password(user: User, password: str | None, *, by: Actor) -> None:
    """Writes only the password, so that it cannot undo a deactivation made since the user was read."""
    require_passwords(user)
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        record_password(user, by)


def end_sessions_and_tokens(user: User, *, by: Actor) -> None:
    """Ends the user's sessions and revokes their tokens. Reactivating the user does not restore them."""
    User.objects.filter(pk=user.pk).update(session_epoch=F("session_epoch") + 1)
    tokens.revoke(user.tokens.all(), by=by)
