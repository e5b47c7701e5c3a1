"""A workbook's cells as a spreadsheet shows them, a row at a time.

openpyxl's streaming sheets drop hidden rows' marks, merged ranges and whether a cell has a formula, and its
other mode holds the whole workbook in memory. So this drives the parser that both of them use.
That parser is private, and no other module touches it. pyproject.toml limits openpyxl's version, and
test_library_internals.py fails if the parser changes.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import IO, Any
from zipfile import ZipFile

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from engine.core.errors import TooLarge
from engine.core.limits import LIMITS
from engine.tabular.number_formats import pads_with_zeros, shown_number
from engine.tabular.problems import MOST_CELLS, problem, too_many_cells
from engine.tabular.records import BadCell, Record, ShownNumber
from engine.tabular.xml_elements import elements

_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_CHUNK = 1024 * 1024
_TEXT_TAG = f"{{{SHEET_MAIN_NS}}}si"
_MOST_ELEMENTS = 8 * MOST_CELLS
"""In one row or one text. A cell has up to three, unless parts of its text have formats of their own."""
_LARGEST_WHOLE_PART = 16 * 1024 * 1024


class _Archive(ZipFile):
    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        """openpyxl reads the styles and the lists of sheets with this, and parses each whole."""
        if self.getinfo(name).file_size > _LARGEST_WHOLE_PART:
            raise TooLarge(problem("large_part", name=name))
        return super().read(name, pwd)


class _Sheet(ReadOnlyWorksheet):
    def _get_size(self) -> None:
        """openpyxl would go through the whole of a sheet that does not state its size. Nothing needs it."""


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """Leaves the escapes in. openpyxl undoes only that of `_`, after which the others are ambiguous."""
        if part := self.package.find(SHARED_STRINGS):  # type: ignore[no-untyped-call]
            with self.archive.open(part.PartName[1:]) as source:
                too_large = partial(TooLarge, problem("large_part", name=part.PartName[1:]))
                for node in elements(source, _TEXT_TAG, most_inside=_MOST_ELEMENTS, too_large=too_large):
                    text: Any = Text.from_tree(node)
                    self.shared_strings.append(text.content)
                    if len(self.shared_strings) > (most := LIMITS.max_parsed_values):
                        raise TooLarge(problem("too_many_texts", most=f"{most:,}"))

    def read_worksheets(self) -> None:
        book: Any = self.wb
        for listed, relation in self.parser.find_sheets():
            if relation.target not in self.valid_files:
                continue
            if "chartsheet" in relation.Type:  # It keeps its place, since names refer to sheets by number.
                book.create_chartsheet(listed.name)
                continue
            sheet: Any = _Sheet(book, listed.name, relation.target, self.shared_strings)
            sheet.sheet_state = listed.state
            book._sheets.append(sheet)


class _Parser(WorkSheetParser):
    def parse(self) -> Iterator[Any]:  # type: ignore[override]
        """The rows alone. openpyxl's own method holds a row of any size, and an empty shell of each."""

        def too_large() -> TooLarge:
            return too_many_cells(self.row_counter + 1)

        for row in elements(self.source, ROW_TAG, most_inside=_MOST_ELEMENTS, too_large=too_large):  # type: ignore[arg-type]
            if len(row) > MOST_CELLS:
                raise too_large()
            yield self.parse_row(row)

    def parse_cell(self, element: Any) -> Any:
        cell: Any = super().parse_cell(element)
        # A formula that gave empty text has the type `str`.
        if cell["value"] is None and element.get("t") != "str" and element.find(FORMULA_TAG) is not None:
            cell["data_type"] = "f"
        return cell


def open_workbook(file: IO[bytes]) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions that it skips.
        reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
        reader.archive.close()
        reader.archive = _Archive(file)
        reader.read()
    return reader.wb


def sheet_records(sheet: Any) -> Iterator[Record]:
    """The rows that hold something."""
    book = sheet.parent
    with sheet._get_source() as source:
        parser: Any = _Parser(
            source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
        )
        for line, stored in parser.parse():
            marks = parser.row_dimensions.pop(str(line), {})
            shown = {each["column"]: cell for each in stored if (cell := _shown(sheet, each)) != ""}
            cells = [shown.get(column, "") for column in range(1, max(shown, default=0) + 1)]
            record = Record(line, cells, is_hidden=marks.get("hidden") in ("1", "true"))
            if not record.is_blank:
                yield record


def with_merged_cells(sheet: Any, records: Iterator[Record]) -> Iterator[Record]:
    """Gives each row the value of the cells that are merged down into it from an earlier one of `records`."""
    starting = _merged_ranges(sheet)
    spanning: dict[int, tuple[int, Any]] = {}
    for record in records:
        spanning = {place: each for place, each in spanning.items() if each[0] >= record.line}
        cells = [*record.cells, *[""] * (max(spanning, default=0) + 1 - len(record.cells))]
        for place, (_, value) in spanning.items():
            cells[place] = value
        for place, last in starting.get(record.line, ()):
            if place < len(cells):
                spanning[place] = (last, cells[place])
        yield Record(record.line, cells, is_hidden=record.is_hidden)


def _merged_ranges(sheet: Any) -> dict[int, set[tuple[int, int]]]:
    """By first row, the column and last row of each. A sheet lists them after its rows."""
    ranges: dict[int, set[tuple[int, int]]] = defaultdict(set)
    with sheet._get_source() as source:
        tail = b""
        while chunk := source.read(_CHUNK):
            for reference in _MERGE.findall(tail + chunk) if b"mergeCell" in tail + chunk else ():
                bounds: Any = range_boundaries(reference.decode())
                ranges[bounds[1]].add((bounds[0] - 1, bounds[3]))
            tail = chunk[-200:]
    return ranges


def _shown(sheet: Any, stored: dict[str, Any]) -> Any:
    value, kind = stored["value"], stored["data_type"]
    if kind == "f":
        return BadCell("", problem("unsaved_formula"))
    if value is None:
        return ""
    if kind == "e":
        return BadCell(value, problem("cell_error", cell=value))
    if isinstance(value, str):
        # An emoji may be escaped as the two halves that UTF-16 has for it.
        return (
            unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            if "_x" in value
            else value
        )
    if kind != "n":
        return value
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # A spreadsheet shows no more digits, so 0.1 + 0.2 is 0.3.
    format = ReadOnlyCell(sheet, **stored).number_format if stored["style_id"] else None
    if format in (None, "General"):
        return value
    return ShownNumber(value, shown_number(value, str(format)), is_code=pads_with_zeros(str(format)))
