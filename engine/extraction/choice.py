"""Picks a field's value from the ranked candidates, and estimates the chance that it is right."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from engine.extraction.candidates import Candidate
from engine.extraction.features import meaning_of
from engine.extraction.layout import Layout
from engine.extraction.ranking import Floats

# The weights of a choice's evidence before any example, and how firmly they are held.
_PRIOR = np.array([0.0, 0.7, 0.0, 0.0, 0.0, 0.0])
_FIRMNESS = np.array([0.3, 4.0, 1.0, 0.5, 0.5, 0.5])
# A doubtful value helps a reviewer more than none, so absence must be this many times likelier.
_ABSENCE_ODDS = 3


@dataclass(frozen=True, eq=False)
class Choice:
    candidate: Candidate | None
    """`None` if the field seems absent."""
    evidence: Floats


def choose(candidates: Sequence[Candidate], chances: Floats, layout: Layout) -> Choice:
    """A value's chance is the sum over all the places where it is printed."""
    by_value: dict[Any, float] = defaultdict(float)
    for candidate, chance in zip(candidates, chances[:-1].tolist(), strict=True):
        by_value[meaning_of(candidate)] += chance
    if chances[-1] > _ABSENCE_ODDS * max(by_value.values(), default=0):
        return Choice(None, np.array([0, _log_odds(chances[-1]), 0, 0, 0, 1]))
    value = max(by_value, key=lambda value: by_value[value])
    best = candidates[max((i for i, c in enumerate(candidates) if meaning_of(c) == value), key=chances.item)]
    doubt = 1 - layout.confidence(best.span)
    evidence = [1, _log_odds(by_value[value]), -min(10 * doubt, 2), best.known > 0, best.similarity < 1, 0]
    return Choice(best, np.array(evidence, float))


def fit_calibration(choices: Sequence[Choice], right: Sequence[bool]) -> Floats:
    """A logistic regression on choices made for unseen examples. With few, it stays near the prior."""
    evidence = np.array([choice.evidence for choice in choices]).reshape(-1, len(_PRIOR))
    signs = np.where(right, 1, -1)

    def loss(weights: Floats) -> float:
        misfit = np.logaddexp(0, -signs * (evidence @ weights)).sum()
        return float(misfit + _FIRMNESS @ np.square(weights - _PRIOR) / 2)

    weights: Floats = optimize.minimize(loss, _PRIOR, method="L-BFGS-B").x
    return weights


def confidence_of(choice: Choice, calibration: Floats) -> float:
    return float(special.expit(choice.evidence @ calibration))


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 0.001), 0.999)
    return math.log(chance / (1 - chance))
