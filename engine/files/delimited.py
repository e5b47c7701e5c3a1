"""CSV, TSV and the like."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from engine.files.columns import HEADER_WITHIN, Columns, Header, is_blank
from engine.files.records import Options, Row, bad_row
from engine.files.text import lines_of, opened_text

_SEPARATORS = ",;\t|"
_LONGEST_CELL = 2**31 - 1  # Files and values have limits of their own, with better messages.


def separator_of(file: IO[bytes], columns: Columns, options: Options) -> str:
    """The separator that makes the best header. The schema says what to look for, so nothing is guessed."""
    csv.field_size_limit(_LONGEST_CELL)
    with opened_text(file, options.encoding) as text:
        head = list(islice(lines_of(text, options.encoding), 2 * HEADER_WITHIN))
    headers = {separator: _header(head, separator, columns) for separator in _SEPARATORS}
    ranks = {separator: header.rank for separator, header in headers.items() if header}
    return max(ranks, key=ranks.__getitem__, default=",")


def delimited_rows(file: IO[bytes], separator: str, columns: Columns, options: Options) -> Iterator[Row]:
    with opened_text(file, options.encoding) as text:
        lines = lines_of(text, options.encoding)
        head = list(islice(lines, 2 * HEADER_WITHIN))
        header = _header(head, separator, columns)
        fields = columns.fields_of(header)
        assert header is not None
        width = max(place for place, name in enumerate(header.cells, 1) if name)
        padded = f"{separator} " in head[header.line - 1]
        body = chain(head[header.line - 1 :], lines)
        for line, cells in islice(_records(body, separator, header.line, padded), 1, None):
            if isinstance(cells, csv.Error):
                advice = 'Quote the whole cell, and write a quote inside it as "".'
                yield bad_row(line, f"A quote is not closed, or has text after it. {advice}")
            elif tuple(cells) == header.cells:
                continue  # Files that were joined end to end repeat their header.
            elif len(cells) < width or not all(map(is_blank, cells[len(fields) :])):
                advice = f" Quote any text that holds {separator!r}." if len(cells) > width else ""
                yield bad_row(line, f"The header has {width} columns, and this row {len(cells)}.{advice}")
            else:
                yield Row(line, {field: cell for field, cell in zip(fields, cells, strict=False) if field})


def _header(head: list[str], separator: str, columns: Columns) -> Header | None:
    records = _records(head, separator, 1, padded=True)
    return columns.likeliest_header((line, cells) for line, cells in records if isinstance(cells, list))


def _records(
    lines: Iterable[str], separator: str, first_line: int, padded: bool
) -> Iterator[tuple[int, list[str] | csv.Error]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    while True:
        line = first_line + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, error
        else:
            if not all(map(is_blank, cells)) and cells != ["\x1a"]:  # Old Windows programs end a file so.
                yield line, cells
