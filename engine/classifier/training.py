"""Fits a linear support-vector machine, and calibrates its confidence on examples held out."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.svm import LinearSVC

from engine.classifier.embeddings import Embeddings
from engine.classifier.model import Classifier, Features
from engine.classifier.tfidf import Tfidf

_FOLDS = 3
_MOST_TERMS = 200_000
_MOST_WEIGHTS = 10_000_000
_USUAL_SHARPNESS = 4.0
"""The factor from margins to log-odds that is assumed, until held-out examples say otherwise."""
_FEWEST_FOR_ACCURACY = 30


def train(
    texts: Sequence[str], labels: Sequence[str], vectors: NDArray[np.float32] | None = None
) -> tuple[Classifier, float | None]:
    """The classifier, and its cross-validated accuracy if there are enough examples to tell.

    Given the texts' embeddings as `vectors`, it uses those too.
    """
    names = sorted(set(labels))
    numbers = {name: number for number, name in enumerate(names)}
    targets = np.array([numbers[label] for label in labels])
    wording = Tfidf.fit(texts, min(_MOST_TERMS, _MOST_WEIGHTS // len(names)))
    features: Features
    if vectors is None:
        features, matrix = wording, wording.transform(texts)
    else:
        features = Embeddings(wording)
        matrix = features.join(texts, vectors)

    cost = 0.5 if vectors is None else 1.0
    scores, truths = _held_out_scores(matrix, targets, cost)
    sharpness = _sharpness(scores, truths)
    weights, bias = _fit(matrix, targets, cost)
    classifier = Classifier(
        features=features,
        labels=names,
        weights=np.ascontiguousarray(weights * sharpness, np.float32),
        bias=(bias * sharpness).astype(np.float32),
    )
    enough = len(truths) >= _FEWEST_FOR_ACCURACY
    return classifier, float((scores.argmax(axis=1) == truths).mean()) if enough else None


def _fit(matrix: Any, targets: NDArray[Any], cost: float) -> tuple[NDArray[Any], NDArray[Any]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # It warns of rare labels and slow convergence.
        machine = LinearSVC(C=cost, tol=1e-2, dual=True, random_state=0).fit(matrix, targets)
    weights, bias = machine.coef_.T, machine.intercept_
    if len(machine.classes_) == 2:  # Two labels share one column.
        return np.hstack([-weights, weights]), np.hstack([-bias, bias])
    return weights, bias


def _held_out_scores(matrix: Any, targets: NDArray[Any], cost: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each example's scores from a model that has not seen it. A label's only example is never held out."""
    shuffled = np.random.default_rng(0).permutation(len(targets))
    folds = np.empty(len(targets), int)
    folds[shuffled[np.argsort(targets[shuffled], kind="stable")]] = np.arange(len(targets)) % _FOLDS
    folds[np.bincount(targets)[targets] == 1] = -1
    scores = np.zeros((len(targets), targets.max() + 1))
    for fold in range(_FOLDS):
        if (held := folds == fold).any():
            weights, bias = _fit(matrix[~held], targets[~held], cost)
            scores[held] = matrix[held] @ weights + bias
    return scores[folds >= 0], targets[folds >= 0]


def _sharpness(scores: NDArray[Any], truths: NDArray[Any]) -> float:
    def cost(logarithm: float) -> float:
        fit = log_softmax(scores * math.exp(logarithm), axis=1)[np.arange(len(truths)), truths].sum()
        # The second term is a prior, which keeps a few easy examples from making the model overconfident.
        return float(-fit + 2 * (logarithm - math.log(_USUAL_SHARPNESS)) ** 2)

    if not len(truths):
        return _USUAL_SHARPNESS
    return math.exp(minimize_scalar(cost, bounds=(-2, 3), method="bounded").x)
