"""Which parts of two lists, or of two texts, correspond. The search for matches is bounded."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product, zip_longest
from typing import Any

_MOST_MATCHED = 1000
_MOST_COMPARED = 400
_LONGEST_WORD = 80
# Sentences, then words. Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNITS = (re.compile(r"[^.!?\u3002\uff01\uff1f\n]+.?|.", re.S), re.compile(r"[^\W\u3040-\u9fff]+|.", re.S))

Pair = tuple[int | None, int | None]
_canonical = json.JSONEncoder(sort_keys=True, default=str).encode


def changed_items(before: list[Any], after: list[Any]) -> Iterator[Pair]:
    """The old and the new index of each item that may differ. One is None if it was added or removed."""
    for old, new in _differing(list(map(_canonical, before)), list(map(_canonical, after))):
        yield from _paired(before, old, after, new)


def passages(before: str, after: str, level: int = 0) -> Iterator[tuple[str, str]]:
    """Both texts whole, as pairs of an old and a new passage, which are equal where nothing changed."""
    if level == len(_UNITS):
        long = max(len(before), len(after)) > _LONGEST_WORD
        start, end = _equal_ends(before, after) if long else (0, 0)
        yield before[:start], before[:start]
        yield before[start : len(before) - end], after[start : len(after) - end]
        yield before[len(before) - end :], before[len(before) - end :]
        return
    old_units, new_units = _UNITS[level].findall(before), _UNITS[level].findall(after)
    done = 0
    for old, new in _differing(old_units, new_units):
        same = "".join(old_units[done : old.start])
        yield same, same
        removed, added = "".join(old_units[old.start : old.stop]), "".join(new_units[new.start : new.stop])
        yield from passages(removed, added, level + 1)
        done = old.stop
    rest = "".join(old_units[done:])
    yield rest, rest


def _differing(before: list[str], after: list[str]) -> Iterator[tuple[range, range]]:
    start, end = _equal_ends(before, after)
    old, new = range(start, len(before) - end), range(start, len(after) - end)
    if max(len(old), len(new)) <= _MOST_MATCHED:
        matcher = SequenceMatcher(None, before[start : old.stop], after[start : new.stop])
        for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
            if tag != "equal":
                yield old[old_start:old_stop], new[new_start:new_stop]
    elif len(old) == len(new):
        yield from ((range(at, at + 1),) * 2 for at in old if before[at] != after[at])
    else:
        yield old, new


def _equal_ends(before: Sequence[str], after: Sequence[str]) -> tuple[int, int]:
    """How many items the two share at the start, and how many more at the end."""
    most = min(len(before), len(after))
    start = next((at for at in range(most) if before[at] != after[at]), most)
    return start, next((at for at in range(most - start) if before[~at] != after[~at]), most - start)


def _paired(before: list[Any], old: range, after: list[Any], new: range) -> Iterator[Pair]:
    """Pairs the most alike first, so that an edited row is not taken for the removed one beside it."""
    pairs = product(old, new) if 1 < len(old) * len(new) <= _MOST_COMPARED else ()
    shares = {(i, j): share for i, j in pairs if (share := _equal_fields(before[i], after[j]))}
    if not shares:
        yield from zip_longest(old, new)
        return
    i, j = max(shares, key=shares.__getitem__)
    yield from _paired(before, range(old.start, i), after, range(new.start, j))
    yield i, j
    yield from _paired(before, range(i + 1, old.stop), after, range(j + 1, new.stop))


def _equal_fields(before: Any, after: Any) -> int:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return 0
    return sum(key in after and after[key] == value for key, value in before.items())
