"""Turns the lines of a text file or a sheet into rows. A line that gives no row is noted in the layout."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from engine.tabular.columns import Columns, numbered
from engine.tabular.layout import Layout
from engine.tabular.problems import Problem, problem
from engine.tabular.records import Options, Record, Row, is_blank

_MOST_UNNAMED = 20


def table_rows(
    header: Record, below: Iterable[Record], columns: Columns, options: Options, layout: Layout
) -> Iterator[Row]:
    layout.header_line, layout.lines = header.line, {}
    if header.line > 1:
        layout.note("above", 1, header.line - 1)
    fields, names = columns.fields_of(header), header.texts
    keys = [field or name for field, name in zip(fields, numbered(names), strict=True)]
    width = max((place for place, name in enumerate(names, 1) if name), default=0)
    expected = (header.last_line or header.line) + 1
    for record in below:
        if record.line > expected:  # A sheet does not store its empty rows.
            layout.note("blank", expected, record.line - 1)
        expected = (record.last_line or record.line) + 1
        if record.is_blank:
            layout.note("blank", record.line, record.last_line)
        elif record.cells[:width] == header.cells[:width]:  # Files that were joined end to end repeat it.
            layout.note("repeated", record.line, record.last_line)
        elif record.is_hidden and options.skip_hidden_rows:
            layout.note("hidden_skipped", record.line)
        else:
            if record.is_hidden:
                layout.note("hidden", record.line)
            if record.last_line:
                layout.note("joined", record.line + 1, record.last_line)
            problems = _misfits(record, width, len(names), layout.separator) if record.is_text else []
            row = _row(record, fields, keys, [] if problems else layout.unnamed)
            yield row.refused(*problems) if problems else row


def _row(record: Record, fields: list[str | None], keys: list[str], unnamed: list[int]) -> Row:
    if len(record.cells) == len(fields) and all(fields):  # The usual row, which is worth a short cut.
        whole = dict(zip(keys, record.cells, strict=True))
        return Row(record.line, whole, cells=whole)
    cells = {}
    for place, (key, cell) in enumerate(zip_longest(keys, record.cells, fillvalue=""), 1):
        if key:
            cells[key] = cell
        elif not is_blank(cell):
            cells[f"column {place}"] = cell
            if len(unnamed) < _MOST_UNNAMED and place not in unnamed:
                unnamed.append(place)
    values = {field: cell for field, cell in zip_longest(fields, record.cells, fillvalue="") if field}
    return Row(record.line, values, cells=cells | values)


def _misfits(record: Record, named: int, width: int, separator: str | None) -> list[Problem]:
    count = len(record.cells)
    if record.has_stray_quote:
        return [problem("stray_quote")]
    if count < named:
        found = problem("few_cells", width=named, count=count)
    elif not all(map(is_blank, record.cells[width:])):
        found = problem("many_cells", width=named, count=count, separator=repr(separator))
    else:
        return []
    return [found, problem("runs_on", last=record.last_line)] if record.last_line else [found]
