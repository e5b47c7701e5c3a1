"""What a test gives in place of tools, people and events, and which of it the run has used."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from engine.core.errors import Fault
from engine.core.values import Path
from engine.flows.testing.step_names import matches

_T = TypeVar("_T")


@dataclass
class StandIn(Generic[_T]):
    place: Path
    """Where it is in the test file."""
    value: _T
    used_by: set[str] = field(default_factory=set)


class StandIns(Generic[_T]):
    """One key of a test, such as `outputs`. For each name it has one value, or a list to use in order."""

    def __init__(self, *, repeats: bool) -> None:
        """With `repeats`, one value serves a step again and again. Otherwise it serves each step once."""
        self._repeats = repeats
        self._by_name: dict[str, StandIn[_T] | list[StandIn[_T]]] = {}
        self._patterns: list[str] = []

    def add(self, name: str, given: StandIn[_T] | list[StandIn[_T]]) -> None:
        self._by_name[name] = given
        if "*" in name:
            self._patterns = sorted([*self._patterns, name], key=lambda each: each.count("*"))

    def take(self, step: str, *, listed_only: bool = False) -> StandIn[_T] | None:
        """The next value under the most exact name that fits the step."""
        fitting = (name for name in self._patterns if matches(name, step))
        given = self._by_name.get(step if step in self._by_name else next(fitting, ""), [])
        if isinstance(given, list):
            found = next((each for each in given if not each.used_by), None)
        else:
            found = None if listed_only or (step in given.used_by and not self._repeats) else given
        if found:
            found.used_by.add(step)
        return found

    def unused(self) -> Iterator[Fault]:
        for given in self._by_name.values():
            for each in given if isinstance(given, list) else [given]:
                if not each.used_by:
                    yield Fault(each.place, "The run never used this.")
