"""Excel workbooks. A formula gives the value that it had when the workbook was saved."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, zip_longest
from typing import IO, Any
from zipfile import ZipFile

from django.conf import settings

from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.files.columns import HEADER_WITHIN, Columns, Record, is_blank
from engine.files.records import Row

_UNPACKED_FACTOR = 5


def excel_rows(file: IO[bytes], columns: Columns) -> Iterator[Row]:
    """The rows of the visible sheet whose header fits best."""
    try:
        with closing(_workbook(file)) as workbook:
            yield from _rows(workbook, columns)
    except InvalidInput:
        raise
    except Exception as error:  # A damaged workbook raises whatever the zip or XML parser does.
        raise InvalidInput(Fault((), f"The file is not a readable .xlsx workbook: {error}")) from error


def _workbook(file: IO[bytes]) -> Any:
    from openpyxl import load_workbook

    with ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > _UNPACKED_FACTOR * (most := settings.TOOLSNODE_MAX_FILE_BYTES):
        limit = f"{_UNPACKED_FACTOR} times the limit of {most:,} (TOOLSNODE_MAX_FILE_BYTES)"
        raise TooLarge(Fault((), f"The workbook unpacks to {size:,} bytes, over {limit}."))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions that it skips.
        return load_workbook(file, read_only=True, data_only=True)


def _rows(workbook: Any, columns: Columns) -> Iterator[Row]:
    sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    headers = {sheet: columns.likeliest_header(islice(_records(sheet), HEADER_WITHIN)) for sheet in sheets}
    fits = {sheet: header.matches for sheet, header in headers.items() if header}
    best = [sheet for sheet, matches in fits.items() if matches == max(fits.values())]
    header = headers[best[0]] if best else None
    fields = columns.fields_of(header)
    assert header is not None
    if len(best) > 1:
        names = ", ".join(repr(sheet.title) for sheet in best)
        raise InvalidInput(Fault((), f"The sheets {names} all fit. Hide all but the one to read."))
    for line, cells in _records(best[0]):
        if line > header.line:
            yield Row(
                line, {field: cell for field, cell in zip_longest(fields, cells, fillvalue="") if field}
            )


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # Some programs record them wrongly, which would cut rows off.
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if not all(map(is_blank, cells)):
            yield line, ["" if cell is None else cell for cell in cells]
