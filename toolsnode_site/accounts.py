from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import transaction

from engine.core.errors import Fault, InvalidInput, printable
from review.queues import join_queues
from toolsnode_site.auditing import record_user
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
    record_user("user.added", user)
    return user
