"""Checks access again for sockets and downloads, which last longer than the request that opened them."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.utils import timezone

from engine.core.errors import Forbidden


class SignIn(NamedTuple):
    session_key: str
    user_id: Any
    account: tuple[Any, ...]
    """The user's row, which holds the role, the active flag and all that the session's hash covers."""

    @classmethod
    def of(cls, session_key: str, user: Any) -> "SignIn":
        return cls(session_key, user.pk, _account(user))


def outdated(sign_ins: Collection[SignIn]) -> set[SignIn]:
    """Returns the sign-ins whose session has ended or whose user has changed. It always makes two queries."""
    sessions = Session.objects.filter(pk__in={each.session_key for each in sign_ins})
    alive = set(sessions.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True))
    users = get_user_model()._default_manager.filter(pk__in={each.user_id for each in sign_ins})
    accounts = set(users.values_list(*_account_fields()))
    return {each for each in sign_ins if each.session_key not in alive or each.account not in accounts}


def require_unchanged(request: HttpRequest) -> None:
    """Raises if the request's session or token has ended, or its user has changed, since it was admitted."""
    sent: Any = request
    if hasattr(sent, "check_link_again"):  # It was admitted by a token in its address, and has no user.
        sent.check_link_again()
        return
    if hasattr(sent, "authenticate_again"):
        actor = sent.authenticate_again()  # A scoped token is no user, and need only still be valid.
        changed = isinstance(actor, get_user_model()) and _account(actor) != _account(sent.auth)
    else:
        changed = bool(outdated([SignIn.of(sent.session.session_key, sent.user)]))
    if changed:
        raise Forbidden("Your access has changed.")


def _account(user: Any) -> tuple[Any, ...]:
    return tuple(getattr(user, name) for name in _account_fields())


def _account_fields() -> list[str]:
    return [field.attname for field in get_user_model()._meta.fields if field.name != "last_login"]
