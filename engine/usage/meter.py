"""Collects a leased run's usage in its worker, for the run's next commit to store."""

from typing import NamedTuple

from engine.core.definition.plan import ToolUse
from engine.core.definition.usage import Usage
from engine.core.values import JsonObject, dump, load_optional
from engine.usage.lines import UsageLine, lines_in, priced, summed
from engine.usage.totals import tally_row


class UsageChange(NamedTuple):
    text: str
    """The run's whole usage, for its `usage` column."""
    tallies: list[JsonObject]
    """What that adds to the stored usage, as rows for the daily totals."""


class UsageMeter:
    """Only the worker that has leased a run writes its usage, so this always knows the whole of it.

    The daily totals get the difference from what is stored, in the same write. So a request is counted once,
    even if a commit is refused, or is made again because nobody can tell whether it was stored.
    """

    __slots__ = ("_reported", "_text", "stored")

    def __init__(self, stored: str | None) -> None:
        self.stored = self._text = stored
        """The run's `usage` column, as it was last read or written."""
        self._reported: list[UsageLine] = []

    def add(self, use: ToolUse, usage: Usage) -> None:
        """Any thread may call it. The request counts, whatever then becomes of its attempt."""
        self._reported.append(priced(use, usage))

    def unstored(self) -> UsageChange | None:
        added, was_stored = self._reported[:], self._text == self.stored
        if added:
            self._text = dump(summed([*_lines(self._text), *added]))
            del self._reported[: len(added)]
        if self._text is None or self._text == self.stored:
            return None
        if not was_stored:
            added = [*_lines(self._text), *(line.negated() for line in _lines(self.stored))]
        return UsageChange(self._text, [tally_row(line) for line in summed(added) if line.requests > 0])


def _lines(text: str | None) -> list[UsageLine]:
    return lines_in(load_optional(text))
