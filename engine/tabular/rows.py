"""Reads a file as rows that fit a schema."""

import os
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import IO

from django.conf import settings

from engine.core.definition.schemas import Schema
from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.core.values import JsonObject, encode
from engine.tabular.cells import SchemaField
from engine.tabular.columns import Columns
from engine.tabular.delimited import delimited_header, delimited_rows
from engine.tabular.documents import json_lines_rows, json_rows
from engine.tabular.layout import Layout
from engine.tabular.problems import problem, refusal
from engine.tabular.records import Options, Row, is_blank
from engine.tabular.totals import without_totals

_UNTYPED = SchemaField(set())


def read_rows(
    file: IO[bytes],
    name: str,
    schema: JsonObject,
    options: Options | None = None,
    layout: Layout | None = None,
) -> Iterator[Row]:
    """Each row of a seekable file, typed by the schema or with its faults, in bounded memory.

    The file's name tells its format. A fault of the whole file raises `InvalidInput` or `TooLarge`,
    perhaps after some rows: read to the end before acting on any. `layout` is filled with how the file was
    read, and with every line that gave no row.
    """
    options, layout = options or Options(), layout or Layout()
    check_size(file)
    columns = Columns(schema, options.columns, layout.columns)
    source, usual_mark = _source(file, PurePath(name).suffix.lower(), columns, options, layout)
    fields = {key: SchemaField.of(each, schema) for key, each in schema.get("properties", {}).items()}
    for field in fields.values():
        field.spelling = options.date_order if field.format else options.decimal
        field.usual = usual_mark if "number" in field.types and not field.format else None
    if spelt := {key: each for key, each in fields.items() if each.has_spellings}:
        for row in _limited(source()):
            for key, field in spelt.items():
                field.observe(row.values.get(key))
    validator = Schema(schema)
    rows = (
        row if row.faults else _typed(row, fields, columns.required, validator) for row in _limited(source())
    )
    yield from without_totals(rows, options, layout)


def check_size(file: IO[bytes]) -> None:
    if not file.seekable():
        raise InvalidInput(Fault((), "A pipe cannot be read twice. Save the rows to a file first."))
    if (size := file.seek(0, os.SEEK_END)) > (most := settings.TOOLSNODE_MAX_FILE_BYTES):
        raise TooLarge(problem("too_many_bytes", size=f"{size:,}", most=f"{most:,}"))


def _source(
    file: IO[bytes], suffix: str, columns: Columns, options: Options, layout: Layout
) -> tuple[Callable[[], Iterator[Row]], str | None]:
    """A function that reads the raw rows from the start, and the decimal mark usual in such a file."""
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".zip", ".gz"):
        raise refusal("format", suffix=suffix)
    if suffix in (".xlsx", ".xlsm"):
        from engine.tabular.excel import excel_rows  # Only processes that read a workbook pay for openpyxl.

        return partial(excel_rows, file, columns, options, layout), "."
    file.seek(0)
    is_list = file.read(64).removeprefix(BOM_UTF8).lstrip().startswith((b"[{", b"[\n", b"[\r", b"[ "))
    if suffix in (".jsonl", ".ndjson") and not is_list:
        return partial(json_lines_rows, file, columns, options, layout), "."
    if suffix in (".json", ".jsonl", ".ndjson"):
        return partial(json_rows, file, columns, options), "."
    header = delimited_header(file, columns, options, layout)
    # Spreadsheets separate by semicolons where the comma is the decimal mark, and 1.234 may be a thousand.
    usual_mark = None if header.separator == ";" else "."
    return partial(delimited_rows, file, header, columns, options, layout), usual_mark


def _limited(rows: Iterator[Row]) -> Iterator[Row]:
    most = settings.TOOLSNODE_MAX_FILE_ROWS
    for count, row in enumerate(rows, 1):
        if count > most:
            raise TooLarge(problem("too_many_rows", line=row.line, most=f"{most:,}"))
        if count % 20 == 0:
            time.sleep(0)  # Lets the threads that serve pages or run steps have the interpreter at once.
        yield row


def _typed(row: Row, fields: dict[str, SchemaField], required: list[str], validator: Schema) -> Row:
    values: JsonObject = {}
    faults: list[Fault] = []
    for key, cell in row.values.items():
        field = fields.get(key, _UNTYPED)
        if cell is not None and is_blank(cell) and not field.is_text:
            if key in required and "null" in field.types:
                values[key] = None
        elif cell or key in required or field is _UNTYPED or not _is_absent(cell, field):
            try:
                values[key] = field.typed(cell)
            except InvalidInput as error:
                faults += [replace(fault, path=(key,)) for fault in error.faults]
    try:
        values = validator.with_defaults(values)
        encode(values)
        unread = {fault.path for fault in faults}
        faults += [fault for fault in validator.faults(values) if fault.path not in unread]
    except InvalidInput as error:
        faults += error.faults
    typed = Row(row.line, values, cells=row.cells)
    return typed.refused(*faults) if faults else typed


def _is_absent(cell: object, field: SchemaField) -> bool:
    """Whether the cell of an optional field says nothing."""
    return cell == "" or (cell is None and bool(field.types) and "null" not in field.types)
