"""A trained classifier: features, and a linear layer over them. Predicting needs no scikit-learn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from engine.classifier.archive import Arrays, pack_texts, read_arrays, unpack_texts, write_arrays
from engine.classifier.embeddings import Embeddings
from engine.classifier.tfidf import Tfidf


class Features(Protocol):
    """A way of turning texts into the rows of a matrix, dense or sparse."""

    name: str

    def transform(self, texts: Sequence[str]) -> Any: ...

    def to_arrays(self) -> Arrays: ...


_FEATURES: dict[str, Callable[[Arrays], Features]] = {
    Tfidf.name: Tfidf.from_arrays,
    Embeddings.name: Embeddings.from_arrays,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier:
    features: Features
    labels: list[str]
    weights: NDArray[np.float32]
    """A row for each feature and a column for each label, scaled so that a softmax is calibrated."""
    bias: NDArray[np.float32]

    @classmethod
    def from_bytes(cls, features: str, stored: bytes) -> Self:
        arrays = read_arrays(stored)
        return cls(
            features=_FEATURES[features](arrays),
            labels=unpack_texts(arrays["labels"]),
            weights=arrays["weights"],
            bias=arrays["bias"],
        )

    def to_bytes(self) -> bytes:
        own: Arrays = {"labels": pack_texts(self.labels), "weights": self.weights, "bias": self.bias}
        return write_arrays(self.features.to_arrays() | own)

    def rank(self, texts: Sequence[str], most: int) -> list[list[tuple[str, float]]]:
        """For each text, its likeliest labels with their probabilities, best first."""
        evidence = np.asarray(self.features.transform(texts) @ self.weights, np.float64)
        # A text with no known feature would otherwise get the commonest label, and confidently.
        scores = evidence + self.bias * evidence.any(axis=1, keepdims=True)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances = odds / odds.sum(axis=1, keepdims=True)
        best = np.argsort(-chances, axis=1, kind="stable")[:, :most]
        return [
            [(self.labels[column], round(float(row[column]), 6)) for column in columns]
            for row, columns in zip(chances, best, strict=True)
        ]
