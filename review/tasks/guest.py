"""A person who decides one task without an account."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Guest:
    """An `Actor` with no rights. `decide` takes its answer only to a task whose `guest` is this address."""

    address: str

    @property
    def pk(self) -> None:
        return None

    def has_perm(self, perm: str, /) -> bool:
        return False

    def get_username(self) -> str:
        return self.address
