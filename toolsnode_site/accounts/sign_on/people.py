"""Finds or makes the account of a person whom the provider vouches for, and applies their groups to it."""

import re
from dataclasses import dataclass
from itertools import count

from django.conf import settings
from django.utils.translation import gettext as _

from engine import audit_log
from engine.actors import SYSTEM
from engine.core.values import JsonObject
from engine.runtime.locks import lock_row
from review.models import DEFAULT_QUEUE
from review.tasks.membership import free_lost_tasks
from review.tasks.queues import join_queues
from toolsnode_site.accounts.audit_log import changes_of_access
from toolsnode_site.accounts.changes import end_sessions_and_tokens
from toolsnode_site.accounts.sign_on.errors import SignOnRefused
from toolsnode_site.accounts.sign_on.models import LONGEST_SUBJECT, Identity
from toolsnode_site.models import Role, User
from toolsnode_site.settings.sign_on import ROLES_BY_RANK

_LONGEST_NAME = 140
"""Leaves room in the column for the number that tells equal names apart."""


@dataclass(frozen=True, kw_only=True)
class _Grant:
    role: str
    queues: frozenset[str]


_NOTHING = _Grant(role=Role.REVIEWER, queues=frozenset())
"""A reviewer in no queue can read and decide nothing. Deactivating is left to admins, so that it lasts."""


def admit(claims: JsonObject) -> User:
    """The person's account, with the access that their groups give now. `SignOnRefused` if that is none."""
    subject = claims["sub"]
    if not (isinstance(subject, str) and 0 < len(subject) <= LONGEST_SUBJECT and subject.isprintable()):
        raise SignOnRefused(_("The provider's token is not valid."), "Its subject is unusable.")
    groups = _groups_in(claims)
    grant = _grant_of(groups)
    known = User.objects.filter(identity__issuer=settings.TOOLSNODE_OIDC_ISSUER, identity__subject=subject)
    with lock_row("sign-on"):  # Two first sign-ins at once must make one account, and take different names.
        user = known.select_for_update(no_key=True, of=["self"]).first()
        if user and not user.is_active:
            raise SignOnRefused(_("Your account here is deactivated. Ask an admin of this site."), user)
        if user:
            _apply(user, grant or _NOTHING)
            if not grant:
                end_sessions_and_tokens(user, by=SYSTEM)
        elif grant:
            user = _add(claims, grant)
    if not (user and grant):
        raise SignOnRefused(
            _("None of your groups has access to this site. Ask an admin of this site."),
            f"The subject {subject} has the groups {groups[:50]}. TOOLSNODE_OIDC_GROUPS maps none of them.",
        )
    return user


def _groups_in(claims: JsonObject) -> list[str]:
    name = settings.TOOLSNODE_OIDC_GROUPS_CLAIM
    given, elsewhere = claims.get(name), claims.get("_claim_names")
    if given is None and isinstance(elsewhere, dict) and name in elsewhere:
        raise SignOnRefused(_("The provider left your groups out of its token, as it does with too many."))
    groups = [] if given is None else given if isinstance(given, list) else [given]
    if not all(isinstance(each, str) for each in groups):
        raise SignOnRefused(
            _("The provider sent your groups in a form that cannot be read."),
            f"The claim '{name}' must be a string or a list of strings.",
        )
    return groups


def _grant_of(groups: list[str]) -> _Grant | None:
    mapped = [
        settings.TOOLSNODE_OIDC_GROUPS[each] for each in groups if each in settings.TOOLSNODE_OIDC_GROUPS
    ]
    if not mapped:
        return None
    queues = (each.get("queues", [DEFAULT_QUEUE] if each["role"] == Role.REVIEWER else []) for each in mapped)
    role = max((each["role"] for each in mapped), key=ROLES_BY_RANK.index)
    return _Grant(role=role, queues=frozenset().union(*queues))


def _add(claims: JsonObject, grant: _Grant) -> User:
    user = User.objects.create_user(_free_name(claims), role=grant.role)
    Identity.objects.create(user=user, issuer=settings.TOOLSNODE_OIDC_ISSUER, subject=claims["sub"])
    join_queues(user, grant.queues)
    user.record_event("user.added", by=SYSTEM)
    return user


def _apply(user: User, grant: _Grant) -> None:
    before = user.access_summary()
    user.role = grant.role
    user.queues.remove(*user.queues.exclude(name__in=grant.queues))
    join_queues(user, grant.queues)
    if changes := changes_of_access(before, user):
        user.save(update_fields=["role"])
        audit_log.record("user.changed", SYSTEM, user.get_username(), through="single sign-on", **changes)
        free_lost_tasks(user, by=SYSTEM)


def _free_name(claims: JsonObject) -> str:
    """The name that the provider suggests, with a number if somebody else has it."""
    suggested = (claims.get(key) for key in ("preferred_username", "email", "sub"))
    wanted = User.normalize_username(next(each for each in suggested if isinstance(each, str) and each))
    name = re.sub(r"[^\w.@+-]+", "-", wanted)[:_LONGEST_NAME]
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in candidates if not User.objects.filter(username__iexact=each).exists())
