"""Who is acting. Every function that checks a right, or records who did something, takes an `Actor`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final, Protocol
from uuid import UUID


class Actor(Protocol):
    """A user, a `ScopedToken` or `SYSTEM`. Django's users fit this as they are."""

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


@dataclass(frozen=True, kw_only=True)
class ScopedToken:
    """An API token that acts in its user's name, but has none of their permissions.

    So every check refuses it, except those in `engine.access` that look at its flows, events and runs.
    """

    pk: Any
    username: str
    key: UUID
    """Marks the runs that it started and the files that it uploaded. No other token ever has the same."""
    flows: Mapping[str, int]
    """The ids of the flows that it may start, by name."""
    events: frozenset[str]

    def has_perm(self, perm: str, /) -> bool:
        return False

    def get_username(self) -> str:
        return self.username


def user_of(actor: Actor) -> Any:
    """The value to store in a foreign key to the actor's user. It is None for `SYSTEM`."""
    return None if actor is SYSTEM else actor
