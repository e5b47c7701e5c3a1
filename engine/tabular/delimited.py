"""CSV, TSV and the like."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from engine.tabular.columns import Columns
from engine.tabular.header import HEADER_WITHIN, Header, find_header
from engine.tabular.layout import NO_SEPARATOR, SEPARATORS, Layout
from engine.tabular.problems import MOST_CELLS, refusal, too_many_cells
from engine.tabular.records import Options, Record, Row
from engine.tabular.table import table_rows
from engine.tabular.text import lines_of, longest_row, opened_text

_LONGEST_CELL = 2**31 - 1  # Files and values have limits of their own, with better messages.
_QUOTED = re.compile(r'"[^"]*"?')
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t|]*\s*', re.IGNORECASE)


def delimited_header(file: IO[bytes], columns: Columns, options: Options, layout: Layout) -> Header:
    csv.field_size_limit(_LONGEST_CELL)
    with opened_text(file, options.encoding) as text:
        lines = lines_of(text, options.encoding)
        head = list(islice(lines, 2 * HEADER_WITHIN))
        start = (options.header_line or 1) - 1
        from_header = list(islice(chain(head, lines), start, start + 2 * HEADER_WITHIN))
    declared = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
    given = options.separator or (declared and declared[1])
    if declared and not options.header_line:
        start, from_header = 1, head[1:]
    splits = {each: _filled(from_header, each, start + 1) for each in ([given] if given else SEPARATORS)}
    if options.header_line:
        splits = {each: [one for one in found if one.line == start + 1] for each, found in splits.items()}
    header = find_header(splits, columns)
    if header and not given and len(header.record.cells) == 1:
        header = Header(header.record, NO_SEPARATOR)
    layout.separator = header.separator if header else given or ","
    layout.note_top(_filled(head, layout.separator, 1))
    if header is None:
        if options.header_line:
            raise refusal("no_such_line", number=options.header_line)
        stray = next((each for each in splits[layout.separator] if each.has_stray_quote), None)
        raise refusal("stray_quote", stray.line) if stray else refusal("empty")
    return header


def delimited_rows(
    file: IO[bytes], header: Header, columns: Columns, options: Options, layout: Layout
) -> Iterator[Row]:
    first, cells = header.record.line, header.record.cells
    spaced = any(cell.startswith(" ") for cell in cells[1:])
    with opened_text(file, options.encoding) as text:
        lines = islice(lines_of(text, options.encoding), first - 1, None)
        records = _records(lines, header.separator, first, spaced=spaced, width=len(cells))
        yield from table_rows(next(records), records, columns, options, layout)


def _filled(lines: list[str], separator: str, first_line: int) -> list[Record]:
    """For finding the header. The separator may be the wrong one, so a line with too many is only cut."""
    cut = (separator.join(line.split(separator, MOST_CELLS)[:MOST_CELLS]) for line in lines)
    return [each for each in _records(cut, separator, first_line) if not each.is_blank]


def _has_too_many_cells(text: str, separator: str, *, starts_in_quotes: bool) -> bool:
    if len(text) < MOST_CELLS or text.count(separator) < MOST_CELLS:
        return False
    unquoted = _QUOTED.sub("", f'"{text}' if starts_in_quotes else text)
    return unquoted.count(separator) >= MOST_CELLS


def _records(
    lines: Iterable[str], separator: str, line: int, *, spaced: bool = False, width: int = 0
) -> Iterator[Record]:
    """Every line is in one record. A stray quote spoils its own line, and those after it are read anew."""
    source, taken, again = iter(lines), list[str](), list[str]()

    def feed() -> Iterator[str]:
        size = 0
        for text in chain([again.pop()] if again else [], source):
            if _has_too_many_cells(text, separator, starts_in_quotes=bool(taken)):
                raise too_many_cells(line + len(taken))
            size = len(text) + (size if taken else 0)
            taken.append(text)
            if size > longest_row() and len(taken) > 1:
                raise csv.Error  # A quote that is still open after so long counts as a stray one.
            yield text

    def split(texts: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(texts, delimiter=separator, skipinitialspace=spaced, strict=True)

    def stray(text: str, number: int) -> Record:
        return Record(
            number, text.rstrip("\r\n").split(separator, MOST_CELLS), is_text=True, has_stray_quote=True
        )

    def alone(text: str, number: int) -> Record:
        try:
            return Record(number, next(split([text])), is_text=True)
        except csv.Error:
            return stray(text, number)

    while True:
        try:
            for cells in split(feed()):
                if len(taken) > 1 and _are_rows(taken, cells, separator, width):
                    break
                last = line + len(taken) - 1
                # Old Windows programs end a file with Ctrl+Z.
                yield Record(
                    line, [] if cells == ["\x1a"] else cells, last if last > line else 0, is_text=True
                )
                line = last + 1
                taken.clear()
            else:
                return
        except csv.Error:
            pass
        yield stray(taken[0], line)
        # Only the last line may open a cell of several lines, so that no line is read more than twice.
        again += taken[1:][-1:]
        yield from (alone(text, number) for number, text in enumerate(taken[1:-1], line + 1))
        line += len(taken) - len(again)
        taken.clear()


def _are_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Whether the lines of one record are rows that lie between two stray quotes, as in `"Hi` and `5"`.

    Text often holds commas, but it hardly ever holds just the tabs that make each of its lines a row.
    """
    suspect = len(cells) != width or (separator == "\t" and len(lines) > 2 and "".join(lines).count('"') == 2)
    return suspect and width > 1 and all(text.count(separator) == width - 1 for text in lines if text.strip())
