"""Participants in a commit: code that writes its own rows in the transaction that stores runs and steps.

Tasks, callbacks and waits for events are participants. A commit that needs none of them opens no transaction
for them.
"""

from collections.abc import Sequence, Set
from typing import NamedTuple, Protocol

from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode


class StoredRun(Protocol):
    """What a participant may read of a run's row. None of it costs a query."""

    id: str
    flow_id: int
    user_id: int | None
    status: str
    has_callback: bool

    @property
    def is_test(self) -> bool: ...


class ChangedRun(Protocol):
    @property
    def record(self) -> StoredRun:
        """The run as it was before this commit."""

    @property
    def tree(self) -> Tree:
        """The run and its steps as this commit stores them."""

    @property
    def ends_run(self) -> bool: ...


class Changes(NamedTuple):
    """What one commit is about to store."""

    runs: Sequence[ChangedRun]
    questions: Sequence[tuple[ChangedRun, TreeNode]]
    """The steps that have begun or ceased to wait for a person, or whose question has changed."""


class Participant(Protocol):
    def is_needed(self, changes: Changes) -> bool:
        """Whether it has anything to write. Every commit asks this, so it must make no query."""

    def write(self, changes: Changes, written: Set[str]) -> None:
        """Called in the commit's transaction, with the runs' rows locked.

        It must ignore each run whose id is not in `written`: that run's write was refused.
        """

    def on_corrupt_run(self, run_id: str) -> None:
        """Called in the transaction that fails a run whose steps cannot be read."""


_participants: dict[type[Participant], Participant] = {}


def register(participant: Participant) -> None:
    """Call it in an app's `ready`. Participants write in the order in which they were registered."""
    _participants[type(participant)] = participant


def participants() -> list[Participant]:
    return list(_participants.values())
