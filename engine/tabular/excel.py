"""Excel workbooks: which sheet is read, and from which row."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from django.conf import settings

from engine.core.errors import InvalidInput, TooLarge
from engine.tabular.columns import Columns
from engine.tabular.header import HEADER_WITHIN, find_header
from engine.tabular.layout import Layout
from engine.tabular.problems import problem, refusal
from engine.tabular.records import Options, Record, Row
from engine.tabular.table import table_rows
from engine.tabular.workbook import open_workbook, sheet_records, with_merged_cells

_UNPACKED_FACTOR = 5


def excel_rows(file: IO[bytes], columns: Columns, options: Options, layout: Layout) -> Iterator[Row]:
    try:
        _check_unpacked_size(file)
        with closing(open_workbook(file)) as workbook:
            sheet = _sheet(workbook, columns, options, layout)
            header = _header(sheet, columns, options, layout)
            below = (each for each in sheet_records(sheet) if each.line > header.line)
            yield from table_rows(header, with_merged_cells(sheet, below), columns, options, layout)
    except InvalidInput:
        raise
    except Exception as error:  # A damaged workbook raises whatever the zip or XML parser does.
        raise refusal("damaged_workbook", reason=error) from error


def _check_unpacked_size(file: IO[bytes]) -> None:
    with ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > _UNPACKED_FACTOR * (most := settings.TOOLSNODE_MAX_FILE_BYTES):
        raise TooLarge(
            problem("unpacks_too_large", size=f"{size:,}", factor=_UNPACKED_FACTOR, most=f"{most:,}")
        )


def _sheet(workbook: Any, columns: Columns, options: Options, layout: Layout) -> Any:
    """The one that the user chose, or the one visible sheet whose header names the required fields."""
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    layout.sheets = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
    if options.sheet and options.sheet not in sheets:
        raise refusal("no_such_sheet", sheet=repr(options.sheet), sheets=_listed(layout.sheets))
    names = [options.sheet] if options.sheet else layout.sheets
    if len(names) > 1:
        found = {name: find_header({"": _top(sheets[name])}, columns) for name in names}
        headers = {name: header.record.texts for name, header in found.items() if header}
        names = [name for name in headers if columns.are_named_by(headers[name])] or list(headers)
    if len(names) > 1:
        raise refusal("several_sheets", sheets=_listed(names))
    if not names:
        raise refusal("empty")
    layout.sheet = names[0]
    return sheets[names[0]]


def _header(sheet: Any, columns: Columns, options: Options, layout: Layout) -> Record:
    layout.note_top(top := _top(sheet))
    if line := options.header_line:
        record = next((each for each in sheet_records(sheet) if each.line >= line), None)
        if record is None or record.line != line:
            raise refusal("no_such_line", number=line)
        return record
    if header := find_header({"": top}, columns):
        return header.record
    raise refusal("empty")


def _top(sheet: Any) -> list[Record]:
    return list(islice(sheet_records(sheet), HEADER_WITHIN + 10))


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
