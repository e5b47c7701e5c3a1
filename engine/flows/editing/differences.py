"""A line-by-line comparison of two texts."""

from difflib import SequenceMatcher
from typing import NamedTuple


class Line(NamedTuple):
    change: str
    """`same`, `removed` or `added`."""
    old: int | None
    new: int | None
    text: str


def changed_lines(before: str, after: str) -> list[list[Line]]:
    """Each group of changes, with a few lines around it. Empty if the texts are the same."""
    old, new = before.splitlines(), after.splitlines()
    hunks = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(3):
        lines = []
        for change, a, b, c, d in group:
            if change == "equal":
                lines += [Line("same", a + i + 1, c + i + 1, old[a + i]) for i in range(b - a)]
            else:
                lines += [Line("removed", i + 1, None, old[i]) for i in range(a, b)]
                lines += [Line("added", None, i + 1, new[i]) for i in range(c, d)]
        hunks.append(lines)
    return hunks
