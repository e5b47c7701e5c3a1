"""Fits a ranker to raise the summed chance of the right candidates, as a value may be printed many times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from engine.extraction.ranking import Floats, Ranker, Table

_PENALTY = 0.3
_ABSENCE_WEIGHT = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """Marks rows of a table."""

    table: Table
    right: NDArray[np.bool_]
    elsewhere: NDArray[np.bool_]
    """The rows that would remain if the value were erased from the document."""


def fit_ranker(targets: Sequence[Target]) -> Ranker:
    """Each example is also learned with its value erased, which teaches absence even if none shows it."""
    tables = [target.table for target in targets]
    hashes = np.unique(np.concatenate([table.hashes for table in tables]))
    uses = sparse.block_diag([table.uses for table in tables], format="csr")
    parts = sparse.vstack([_widen(table, hashes) for table in tables], format="csr")
    sizes = np.array([len(target.right) for target in targets])
    starts = np.cumsum(sizes) - sizes
    right = np.concatenate([target.right for target in targets])
    elsewhere = np.concatenate([target.elsewhere for target in targets])
    absent = np.zeros_like(right)
    absent[starts + sizes - 1] = True
    terms = ((np.ones_like(right), 1), (right, -1), (elsewhere, _ABSENCE_WEIGHT), (absent, -_ABSENCE_WEIGHT))

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = uses @ (parts @ weights)
        total, slopes = _PENALTY / 2 * float(np.square(weights).sum()), np.zeros_like(scores)
        for rows, factor in terms:
            kept = np.where(rows, scores, -np.inf)
            highest = np.maximum.reduceat(kept, starts)
            odds = np.exp(kept - np.repeat(highest, sizes))
            sums = np.add.reduceat(odds, starts)
            total += factor * (highest + np.log(sums)).sum()
            slopes += odds * np.repeat(factor / sums, sizes)
        return total, _PENALTY * weights + parts.T @ (uses.T @ slopes)

    options = {"maxiter": 60, "ftol": 1e-4}
    best = optimize.minimize(loss, np.zeros(len(hashes)), jac=True, method="L-BFGS-B", options=options)
    return Ranker(hashes, best.x.astype(np.float32))


def _widen(table: Table, hashes: NDArray[np.uint32]) -> sparse.csr_array:
    parts = table.parts
    columns = np.searchsorted(hashes, table.hashes)[parts.indices]
    return sparse.csr_array((parts.data, columns, parts.indptr), shape=(parts.shape[0], len(hashes)))
