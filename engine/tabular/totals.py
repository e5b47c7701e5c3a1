"""Keeps a spreadsheet's row of totals from being taken for data.

Only the label counts. A real total often differs from the sum of the rows that were read: they may be
rounded, hidden, unreadable or subtotals themselves.
"""

import re
from collections.abc import Iterator

from engine.tabular.layout import Layout
from engine.tabular.problems import problem
from engine.tabular.records import Options, Row, is_blank

_WORD = (
    r"((grand|sub|sous)[- ]?)?(totals?|totale|totaal|totaux)|sum|(zwischen|gesamt|end)?summe"
    r"|(ins)?gesamt|gesamt(betrag|ergebnis)|итого|всего|[合总總小][计計]"
)
_LABEL = re.compile(rf"\W*({_WORD})(\s*[(\uff08].*|\W*)", re.IGNORECASE)
_PHRASE = re.compile(rf"({_WORD}):?(\s+\S+){{1,3}}|(\S+\s+){{1,3}}({_WORD})\W*", re.IGNORECASE)
_AMOUNT = re.compile(r"\D{0,5}\d[\d\W]*\D{0,5}")
_LONGEST = 60


def without_totals(rows: Iterator[Row], options: Options, layout: Layout) -> Iterator[Row]:
    """Reports each row that is labelled as a total, unless the user has said that such rows are data."""
    for row in rows:
        if not options.read_totals and _is_labelled(row):
            layout.has_totals = True
            yield row.refused(problem("total"))
        else:
            yield row


def _is_labelled(row: Row) -> bool:
    cells = [cell for cell in (row.cells or row.values).values() if not is_blank(cell)]
    if any(_matches(_LABEL, cell) for cell in cells):
        return True
    return (
        len(cells) > 1
        and _matches(_PHRASE, cells[0])
        and any(_matches(_AMOUNT, str(cell)) for cell in cells[1:])
    )


def _matches(pattern: re.Pattern[str], cell: object) -> bool:
    return isinstance(cell, str) and len(text := cell.strip()) <= _LONGEST and bool(pattern.fullmatch(text))
