"""Texts as TF-IDF vectors of words, word pairs and runs of characters.

Stored models depend on every detail here. To change how terms are cut or weighted, add features under
another name.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from engine.classifier.archive import Arrays, pack_texts, unpack_texts

LONGEST_TEXT = 10_000

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"  # Thai, Lao, kana and Han
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\S")


class Tfidf:
    name = "tfidf-1"

    def __init__(self, terms: list[str], idf: NDArray[Any]) -> None:
        self._columns = {term: column for column, term in enumerate(terms)}
        self._idf: list[float] = idf.tolist()
        self._rarest = max(self._idf)

    @classmethod
    def fit(cls, texts: Sequence[str], most_terms: int) -> Self:
        texts_with: Counter[str] = Counter()
        for text in texts:
            for terms in _terms(text):
                texts_with.update(terms.keys())
        terms_kept, counts = zip(*texts_with.most_common(most_terms), strict=True)
        return cls(list(terms_kept), np.log((1 + len(texts)) / (1 + np.array(counts))) + 1)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(unpack_texts(arrays["terms"]), arrays["idf"])

    def to_arrays(self) -> Arrays:
        return {"terms": pack_texts(list(self._columns)), "idf": np.array(self._idf)}

    def transform(self, texts: Sequence[str]) -> Any:
        """A sparse matrix with a row for each text."""
        rows = [self._row(text) for text in texts]
        columns, weights = map(np.concatenate, zip(*rows, strict=True))
        starts = np.cumsum([0, *(len(each) for each, _ in rows)])
        return csr_matrix((weights, columns, starts), shape=(len(texts), len(self._idf)))

    def _row(self, text: str) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        columns: list[int] = []
        weights: list[float] = []
        for terms in _terms(text):
            known, squares = [], 0.0
            for term, count in terms.items():
                column = self._columns.get(term)
                weight = self._rarest if column is None else self._idf[column]
                if count > 1:
                    weight *= 1 + math.log(count)
                # Unknown terms add to the length, so that a text unlike every example scores weakly.
                squares += weight * weight
                if column is not None:
                    columns.append(column)
                    known.append(weight)
            length = math.sqrt(squares)
            weights += [weight / length for weight in known]
        return np.array(columns, np.int32), np.array(weights, np.float32)


def _terms(text: str) -> tuple[Counter[str], Counter[str]]:
    """The words and their pairs, which start with a tab to tell them apart, and the runs of characters."""
    text = unicodedata.normalize("NFKC", text.strip()[:LONGEST_TEXT]).casefold()
    words = _WORD.findall(text)
    phrases = [f"\t{word}" for word in words] + [f"\t{first} {second}" for first, second in pairwise(words)]
    pieces = [f" {piece} " for piece in text.split()]
    runs = [
        piece[at : at + size]
        for piece in pieces
        for size in (2, 3, 4, 5)
        for at in range(len(piece) - size + 1)
    ]
    return Counter(phrases), Counter(runs)
