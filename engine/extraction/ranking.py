"""Scores a document's candidates with a linear model, whose softmax over them gives each a probability."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from engine.extraction.candidates import Candidate
from engine.extraction.features import Describer

Floats = NDArray[np.float64]
ABSENT = zlib.crc32(b"absent")


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """The candidates' features, as the product `uses @ parts`. The last row stands for "absent"."""

    uses: Any
    parts: Any
    hashes: NDArray[np.uint32]
    """The hash of the name of each column of `parts`, ascending."""

    @classmethod
    def of(cls, describer: Describer, candidates: Sequence[Candidate]) -> Self:
        numbers: dict[Any, int] = {}
        used, use_starts = [], [0]
        for candidate in candidates:
            used += [numbers.setdefault(part, len(numbers)) for part in describer.parts(candidate)]
            use_starts.append(len(used))
        hashes, amounts, part_starts = [], [], [0]
        for describe, *arguments in numbers:
            for name, amount in describe(*arguments):
                hashes.append(zlib.crc32(name.encode(errors="replace")))
                amounts.append(amount)
            part_starts.append(len(hashes))
        distinct, columns = np.unique(np.array([*hashes, ABSENT], np.uint32), return_inverse=True)
        return cls(
            uses=sparse.csr_array(
                (np.ones(len(used) + 1), [*used, len(numbers)], [*use_starts, len(used) + 1])
            ),
            parts=sparse.csr_array(([*amounts, 3.0], columns, [*part_starts, len(columns)])),
            hashes=distinct,
        )


@dataclass(frozen=True, eq=False)
class Ranker:
    hashes: NDArray[np.uint32]
    weights: NDArray[np.float32]

    def scores(self, table: Table) -> Floats:
        places = np.minimum(np.searchsorted(self.hashes, table.hashes), len(self.hashes) - 1)
        weights = np.where(self.hashes[places] == table.hashes, self.weights[places], 0)
        scores: Floats = table.uses @ (table.parts @ weights)
        return scores

    def chances(self, table: Table) -> Floats:
        """The probability of each candidate, and lastly that the field is absent."""
        scores = self.scores(table)
        odds: Floats = np.exp(scores - scores.max())
        return odds / float(odds.sum())
