"""Fixed-sequence testing with exact binomial bounds: Learn then Test, arXiv:2110.01052. No I/O."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from functools import lru_cache
from itertools import accumulate, count, takewhile
from typing import NamedTuple

RISK = 0.05
"""The chance that any check of one fingerprint certifies a threshold whose true error is over the target."""
MOST_DRAWS = 10_000

_FIRST_SHARES = (0.025, 0.005, *[0.0018] * 10)
_LEAST_COVERAGE = 0.3
_ERRORS_AT_START = 2


class Observation(NamedTuple):
    confidence: float | None
    """None for a step that no threshold passes."""
    wrong: bool


class Cut(NamedTuple):
    """What one threshold does to the sample."""

    threshold: float
    passed: int
    wrong: int


def share_of(check: int) -> float:
    """The part of `RISK` that the nth check spends. Over all checks, for ever, they add up to it."""
    fixed = len(_FIRST_SHARES)
    if check <= fixed:
        return _FIRST_SHARES[check - 1]
    return (RISK - sum(_FIRST_SHARES)) * fixed / (check * (check - 1))


def upper_bound(wrong: int, size: int, risk: float) -> float:
    """Clopper and Pearson's one-sided bound: the true error is over it with a chance of `risk` at most."""
    from scipy.special import betaincinv  # Only processes that certify pay for SciPy.

    return 1.0 if wrong >= size else float(betaincinv(wrong + 1, size - wrong, 1 - risk))


@lru_cache(maxsize=256)
def fewest(wrong: int, max_error: float, risk: float) -> int:
    """The smallest sample that is certified in spite of this many errors."""
    return bisect_left(range(10**12), True, key=lambda size: upper_bound(wrong, size, risk) <= max_error)


def starting_size(max_error: float, risk: float) -> int:
    """Enough for two errors not to end the search at its first step: 313 at a target of 2%."""
    return max(fewest(_ERRORS_AT_START, max_error, RISK), fewest(0, max_error, risk))


class Ranking:
    """A sample, from its most confident step down."""

    def __init__(self, sample: Sequence[Observation]) -> None:
        self.size = len(sample)
        ranked = sorted((-each.confidence, each.wrong) for each in sample if each.confidence is not None)
        self._scores = [-score for score, _ in ranked]
        self._wrong = [0, *accumulate(wrong for _, wrong in ranked)]

    def cuts(self, sizes: Iterable[int]) -> list[Cut]:
        """The thresholds that pass at least so many steps, or all that can pass. Ties pass together."""
        scores, found = self._scores, {}
        for size in sizes if scores else ():
            lowest = scores[max(min(size, len(scores)), 1) - 1]
            passed = bisect_left(scores, True, key=lowest.__gt__)
            threshold = _short(lowest, scores[passed] if passed < len(scores) else -1)
            found[passed] = Cut(threshold, passed, self._wrong[passed])
        return sorted(found.values(), key=lambda cut: cut.passed)

    def grid(self, max_error: float, risk: float) -> list[Cut]:
        """The thresholds to test, in order. Which they are depends on the confidences alone."""
        start = max(math.ceil(_LEAST_COVERAGE * self.size), starting_size(max_error, risk))
        return self.cuts([*range(start, self.size, max(self.size // 100, 1)), self.size])

    def certify(self, max_error: float, risk: float) -> Cut | None:
        """The last threshold before the first that fails. Stopping there is what makes many tests one."""
        grid = self.grid(max_error, risk)
        passing = list(takewhile(lambda cut: upper_bound(cut.wrong, cut.passed, risk) <= max_error, grid))
        return passing[-1] if passing else None

    def size_needed(self, max_error: float, risk: float) -> int | None:
        """About how large a sample like this one must be to pass. None if none within reach would."""
        least = starting_size(max_error, risk)
        size = max(self.size + 1, math.ceil(least * self.size / (len(self._scores) or 1)), least)
        while size <= MOST_DRAWS and self._scores:
            coverage = max(_LEAST_COVERAGE, least / size)
            [cut] = self.cuts([math.ceil(coverage * self.size)])
            passed = round(size * cut.passed / self.size)
            if upper_bound(round(passed * cut.wrong / cut.passed), passed, risk) <= max_error:
                return size
            size = math.ceil(size * 1.05)
        return None


@dataclass(frozen=True)
class Budget:
    """What is left of `RISK` after some checks."""

    checks: int

    @property
    def next_share(self) -> float:
        return share_of(self.checks + 1)

    @property
    def left(self) -> float:
        return RISK - sum(map(share_of, range(1, self.checks + 1)))


def _short(confidence: float, next_lower: float) -> float:
    """The confidence with few decimals, rounded down, but not so far as to pass another of the sample."""
    exact = Decimal(repr(confidence))
    rounded = (
        float(exact.scaleb(places).to_integral_value(ROUND_FLOOR).scaleb(-places)) for places in count(3)
    )
    return next(each for each in rounded if each > next_lower)
