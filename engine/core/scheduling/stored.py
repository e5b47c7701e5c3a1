"""How a tree reads the steps and the values that it was not given. The database is behind `StepSource`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from engine.core.values import JsonObject, load

if TYPE_CHECKING:
    from engine.core.scheduling.steps import StepData

Column = Literal["input", "output", "notes"]

_MOST_CACHED = 16 * 1024 * 1024


class Outdated(Exception):
    """The run has been written since its tree was read, so the rest of that tree can no longer be read."""


class StepSource(ABC):
    """The stored steps of one run. Both reads may raise `Outdated`.

    It caches the values that were read last, up to a size. A walk over all steps therefore takes no more
    memory than a look at a few.
    """

    def __init__(self) -> None:
        self._cache: dict[tuple[str, Column], list[Any]] = {}
        """The text of each value, and then its parsed form if that was asked for. The newest is last."""
        self.cached_size = 0
        self.checks_revision = True
        """Whether a read raises `Outdated` after a write. A commit turns it off during its own write."""

    @abstractmethod
    def read_steps(self, names: Collection[str]) -> Iterable[StepData]:
        """Those of these steps that have a row."""

    @abstractmethod
    def read_value(self, step: str, column: Column) -> str:
        """A value that is known to be stored. The step with the empty name is the run."""

    def text(self, step: str, column: Column) -> str:
        text: str = self._entry(step, column)[0]
        return text

    def parsed(self, step: str, column: Column) -> JsonObject:
        entry = self._entry(step, column)
        if len(entry) == 1:
            entry.append(load(entry[0]))
        value: JsonObject = entry[1]
        return value

    def forget(self, steps: Collection[str] | None = None) -> None:
        """Drops the cached values of these steps, or of all."""
        for key in [key for key in self._cache if steps is None or key[0] in steps]:
            self.cached_size -= len(self._cache.pop(key)[0])

    def _entry(self, step: str, column: Column) -> list[Any]:
        entry = self._cache.pop((step, column), None)
        if entry is None:
            entry = [self.read_value(step, column)]
            self.cached_size += len(entry[0])
            while self._cache and self.cached_size > _MOST_CACHED:
                self.cached_size -= len(self._cache.pop(next(iter(self._cache)))[0])
        self._cache[step, column] = entry
        return entry


@dataclass(frozen=True, slots=True)
class StoredValue:
    """A value that has been left in the database. It is valid until a commit replaces that value."""

    source: StepSource
    step: str
    column: Column
    size: int
    """In bytes."""

    def text(self) -> str:
        return self.source.text(self.step, self.column)

    def parsed(self) -> JsonObject:
        """Callers share the value, and must not change it."""
        return self.source.parsed(self.step, self.column)

    def __deepcopy__(self, memo: object) -> StoredValue:
        return self


def text_of(value: str | StoredValue | None) -> str | None:
    return value.text() if isinstance(value, StoredValue) else value


def size_of(value: str | StoredValue | None) -> int:
    """In bytes. It reads nothing."""
    if isinstance(value, StoredValue):
        return value.size
    return 0 if value is None else len(value) if value.isascii() else len(value.encode())
