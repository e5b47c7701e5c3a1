"""Relates an amount to the others: a total is often the largest, or the sum of two before it."""

import re
from collections.abc import Sequence
from itertools import combinations

from engine.extraction.candidates import Candidate
from engine.extraction.layout import Span

_NEIGHBOURS = 5


def describe_amounts(numbers: Sequence[Candidate]) -> dict[Span, list[str]]:
    """The names of the features of each number that has two decimals."""
    amounts = [each for each in numbers if re.search(r"[.,] ?\d\d\D?$", each.text)]
    sizes = [abs(next(iter(each.readings.values()))) for each in amounts]
    ranks = {size: rank for rank, size in enumerate(sorted(set(sizes), reverse=True))}
    last = {size: position for position, size in enumerate(sizes)}
    relations: dict[object, set[str]] = {size: set() for size in sizes}
    for position, size in enumerate(sizes):
        before = [each for each in sizes[max(0, position - _NEIGHBOURS) : position] if each]
        after = [each for each in sizes[position + 1 : position + 1 + _NEIGHBOURS] if each]
        holds = {
            "zero": not size,
            "sum of earlier": any(a + b == size for a, b in combinations(before, 2)),
            "difference of earlier": any(abs(a - b) == size for a, b in combinations(before, 2)),
            "difference of later": any(a - b == size for a, b in combinations(after, 2)),
            "part of later": any(b - a == size for a, b in combinations(after, 2)),
            "rounds earlier": any(0 < abs(size - other) * 10 < 1 for other in before),
            "rounded later": any(0 < abs(size - other) * 10 < 1 for other in after),
        }
        relations[size].update(name for name, true in holds.items() if true)
    return {
        each.span: [
            "amount",
            f"last of its size {last[size] == position}",
            *(f"among largest {count}" for count in (1, 2, 3, 5) if ranks[size] < count),
            *sorted(relations[size]),
        ]
        for position, (each, size) in enumerate(zip(amounts, sizes, strict=True))
    }
