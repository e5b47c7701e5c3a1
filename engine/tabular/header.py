"""Finds a table's header, and with it the separator.

The header is the first line that names the required fields and is wider than every line above it, or, failing
that, the first line that fills more than half of the table's columns. The separator is the one that splits
that line into the most cells.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high

from engine.tabular.columns import Columns
from engine.tabular.records import Record, is_blank

HEADER_WITHIN = 50
"""How many lines of titles and notes may stand above a header that the user does not name."""


@dataclass(frozen=True)
class Header:
    record: Record
    separator: str


def find_header(splits: Mapping[str, Sequence[Record]], columns: Columns) -> Header | None:
    """`splits` has the first lines that are not blank, as each separator splits them. A sheet has one."""
    lines: dict[int, list[Header]] = defaultdict(list)
    for separator, records in splits.items():
        for record in records:
            if not record.has_stray_quote:
                lines[record.line].append(Header(record, separator))
    # A line that one separator finds blank, such as `;;;`, is blank.
    ways = [
        sorted(lines[line], key=lambda way: (-_cell_count(way.record), -len(way.record.cells)))
        for line in sorted(lines)
        if any(text.strip("".join(splits)) for text in lines[line][0].record.texts)
    ]
    if not ways:
        return None
    table = _Table(splits, [each[0] for each in ways])
    return _by_names(ways, table, columns) or next(filter(table.is_filled_by, table.lines), table.lines[0])


class _Table:
    def __init__(self, splits: Mapping[str, Sequence[Record]], lines: list[Header]) -> None:
        self.lines, self._splits = lines, splits
        self._uses_first_column = any(not is_blank(each.record.cells[0]) for each in lines)

    def width(self, record: Record, *, spaced: bool = False) -> int:
        """The filled cells, and the first, which has no name above a column of row numbers."""
        first, *others = record.texts
        if first.endswith((":", "\uff1a")) and not any(text.endswith((":", "\uff1a")) for text in others):
            return 1  # A caption with its value, such as `Exported:,2024-03-01`.
        unnamed_first = self._uses_first_column and is_blank(record.cells[0])
        return unnamed_first + sum(not is_blank(cell) for cell in _cells(record, spaced=spaced))

    def columns_below(self, header: Header) -> int:
        """How many columns the lines below have. For a line of one cell, any separator may split them."""
        is_split = self._shares_separator(header)
        return max(self._columns(header, each) for each in ([header.separator] if is_split else self._splits))

    def is_filled_by(self, header: Header) -> bool:
        spaced = _is_spaced(header.record) and all(map(_is_spaced, self._below(header, header.separator)[:3]))
        width = self.width(header.record, spaced=spaced)
        return 2 * (width if self._shares_separator(header) else 1) > self.columns_below(header)

    def _shares_separator(self, header: Header) -> bool:
        """Whether the line's separator splits it, and also most of the lines below."""
        below = [len(each.cells) for each in self._below(header, header.separator)]
        return not header.separator or (len(header.record.cells) > 1 and median_high(below or [2]) > 1)

    def _below(self, header: Header, separator: str) -> list[Record]:
        return [each for each in self._splits[separator] if each.line > header.record.line]

    def _columns(self, header: Header, separator: str) -> int:
        below = self._below(header, separator)
        if separator:
            spaced = separator == header.separator and _is_spaced(header.record)
            usual = median_high([len(_cells(each, spaced=spaced)) for each in below] or [0])
            below = [each for each in below if len(_cells(each, spaced=spaced)) == usual]
            below = [Record(each.line, _cells(each, spaced=spaced)) for each in below]
        return len({place for each in below for place, cell in enumerate(each.cells) if not is_blank(cell)})


def _by_names(ways: list[list[Header]], table: _Table, columns: Columns) -> Header | None:
    lone = None
    for index, each in enumerate(ways):
        header = next((way for way in each if columns.are_named_by(way.record.texts)), None)
        if header is None:
            continue
        spaced = _is_spaced(header.record)
        width = table.width(header.record, spaced=True)
        separators = {way.separator for way in each if len(way.record.cells) > 1}
        # A line that only another separator splits is one cell of this table.
        widths = (
            table.width(line.record, spaced=spaced) if line.separator in separators or width == 1 else 1
            for line in table.lines[:index]
        )
        above = max(widths, default=0)
        # A title may be as wide as a narrow table, such as `Exported,2024-03-01` above `text,label`.
        stands_apart = index > 0 and header.record.line > table.lines[index - 1].record.line + 1
        only_names = columns.are_all_fields(header.record.texts) and (width > 1 or stands_apart)
        if width > above or (width == above and only_names):
            if width > 1 or table.columns_below(header) < 2:
                return header
            lone = (
                lone or header
            )  # It is a title that happens to be a field's name, if a wider header follows.
    return lone


def _cells(record: Record, *, spaced: bool) -> Sequence[object]:
    """A separator before a space is punctuation, as in `Orders, March`, unless the table is `spaced`."""
    if spaced or not record.is_text:
        return record.cells
    return [
        cell for place, cell in enumerate(record.cells) if not (place and cell[:1] == " " and cell.strip())
    ]


def _cell_count(record: Record) -> int:
    return len(_cells(record, spaced=False))


def _is_spaced(record: Record) -> bool:
    return _cell_count(record) < len(record.cells)
