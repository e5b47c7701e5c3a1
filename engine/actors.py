"""Who is acting. Every function that checks a right, or records who did something, takes an `Actor`."""

from typing import Any, Final, Protocol


class Actor(Protocol):
    """A user, or `SYSTEM`. Django's users fit this as they are."""

    @property
    def pk(self) -> Any:
        """The user's id. It is None for `SYSTEM`."""

    def has_perm(self, perm: str, /) -> bool: ...

    def get_username(self) -> str: ...


class _System:
    pk = None

    def has_perm(self, perm: str, /) -> bool:
        return True

    def get_username(self) -> str:
        return ""

    def __repr__(self) -> str:
        return "SYSTEM"


SYSTEM: Final[Actor] = _System()
"""ToolsNode itself, as in a periodic job or a command without `--as`. It has every right, and no name."""


def user_of(actor: Actor) -> Any:
    """The value to store in a foreign key to the actor's user. It is None for `SYSTEM`."""
    return None if actor is SYSTEM else actor
