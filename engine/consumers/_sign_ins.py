"""Whether open sockets' sessions and users are still as they were when the sockets were admitted."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.contrib.sessions.models import Session
from django.utils import timezone


class SignIn(NamedTuple):
    session_key: str
    user_id: Any
    account: tuple[Any, ...]
    """The user's row, which holds the role, the active flag and all that the session's hash covers."""

    @classmethod
    def of(cls, session_key: str, user: Any) -> "SignIn":
        return cls(session_key, user.pk, tuple(getattr(user, name) for name in _account_fields()))


def outdated(sign_ins: Collection[SignIn]) -> set[SignIn]:
    """Those whose session has ended, or whose user has changed. Two queries, however many there are."""
    sessions = Session.objects.filter(pk__in={each.session_key for each in sign_ins})
    alive = set(sessions.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True))
    users = get_user_model()._default_manager.filter(pk__in={each.user_id for each in sign_ins})
    accounts = set(users.values_list(*_account_fields()))
    return {each for each in sign_ins if each.session_key not in alive or each.account not in accounts}


def _account_fields() -> list[str]:
    return [field.attname for field in get_user_model()._meta.fields if field.name != "last_login"]
