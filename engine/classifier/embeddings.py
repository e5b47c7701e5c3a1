"""Features that join a text's embedding, for its meaning, with its TF-IDF vector, for its wording.

Stored models depend on every detail here. To change one, add features under another name.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack

from engine.classifier.archive import Arrays
from engine.classifier.encoder import embed
from engine.classifier.tfidf import Tfidf

_TFIDF_WEIGHT = 0.5
"""The weight of TF-IDF, against 1 for the embedding."""


class Embeddings:
    name = "minilm-tfidf-1"

    def __init__(self, tfidf: Tfidf) -> None:
        self._tfidf = tfidf

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Tfidf.from_arrays(arrays))

    def to_arrays(self) -> Arrays:
        return self._tfidf.to_arrays()

    def transform(self, texts: Sequence[str]) -> Any:
        return self.join(texts, embed(texts))

    def join(self, texts: Sequence[str], vectors: NDArray[np.float32]) -> Any:
        """The matrix for texts whose embeddings are known."""
        return hstack([csr_matrix(vectors), self._tfidf.transform(texts) * _TFIDF_WEIGHT], format="csr")
