"""Texts as their meaning beside their wording: an embedding, then TF-IDF.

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

_WORDING = 0.5
"""The weight of TF-IDF, against 1 for the embedding."""


class Embeddings:
    name = "minilm-tfidf-1"

    def __init__(self, wording: Tfidf) -> None:
        self._wording = wording

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Tfidf.from_arrays(arrays))

    def to_arrays(self) -> Arrays:
        return self._wording.to_arrays()

    def transform(self, texts: Sequence[str]) -> Any:
        return self.join(texts, embed(texts))

    def join(self, texts: Sequence[str], vectors: NDArray[np.float32]) -> Any:
        """The matrix for texts whose embeddings are known."""
        return hstack([csr_matrix(vectors), self._wording.transform(texts) * _WORDING], format="csr")
