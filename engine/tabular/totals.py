"""Keeps a spreadsheet's row of totals from being taken for data."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from engine.tabular.problems import problem
from engine.tabular.records import Row

_LABEL = re.compile(
    r"\s*((grand )?totals?|sum|summe|gesamt|totale|totaal|итого|合计|总计|合計)\W*", re.IGNORECASE
)


def without_totals(rows: Iterator[Row]) -> Iterator[Row]:
    """Reports a row that is both labelled as a total and holds the sum of a column above it."""
    sums: dict[str, float] = defaultdict(float)
    for count, row in enumerate(rows):
        cells = row.values
        numbers = {
            key: cell for key, cell in cells.items() if type(cell) in (int, float) and abs(cell) < 1e300
        }
        if (
            count > 1
            and any(cell and math.isclose(cell, sums[key], abs_tol=0.005) for key, cell in numbers.items())
            and any(isinstance(cell, str) and _LABEL.fullmatch(cell) for cell in cells.values())
        ):
            yield row.refused(problem("total"))
            continue
        for key, cell in numbers.items():
            sums[key] += cell
        yield row
