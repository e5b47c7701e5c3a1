"""Reads a user's file that lists documents, with a column for each field."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from django.utils.translation import gettext as _

from engine.classifier.document_importing import DocumentRow
from engine.classifier.storing import refuse
from engine.core.errors import Fault, InvalidInput, printable
from engine.core.values import JsonObject
from engine.tabular import Layout, Options, read_rows
from engine.tabular.problems import problem

FindFile = Callable[[str], Path | IO[bytes]]
"""Gives the file that a row names. It may raise `InvalidInput`."""


def lists_documents(file: IO[bytes], name: str, options: Options, *, if_both: bool) -> bool:
    """Whether the file has a column `document`, and not the columns of labelled texts.

    `if_both` is the answer for a file that has the columns of both kinds, or of neither.
    """
    documents, texts = (_has(file, name, options, fields) for fields in (["document"], ["text", "label"]))
    return if_both if documents == texts else documents


def read_documents(
    file: IO[bytes], name: str, find: FindFile, options: Options, layout: Layout
) -> list[DocumentRow]:
    """The rows of a user's file, or `InvalidInput` with the bad ones by line."""
    rows, faults = [], list[Fault]()
    for row in read_rows(file, name, _schema(["document"]), _for(["document"], options), layout):
        try:
            if row.faults:
                raise InvalidInput(*row.faults)
            values = dict(row.values)
            if not (path := values.pop("document").strip().replace("\\", "/")):
                raise InvalidInput(problem("empty_cell", "document"))
            rows.append(DocumentRow(file=find(path), name=path, values=values, line=row.line))
        except InvalidInput as error:
            faults += [replace(fault, line=row.line) for fault in error.faults]
    refuse(faults)
    return rows


def in_folder(folder: Path) -> FindFile:
    """A table and a file system may write an accented letter as one character or as two."""

    def find(path: str) -> Path:
        forms = [folder / path, *(folder / unicodedata.normalize(form, path) for form in ("NFC", "NFD"))]
        with suppress(OSError):
            return next((each for each in forms if each.is_file()), forms[0])
        return forms[0]

    return find


def among_uploads(uploads: list[tuple[str, IO[bytes]]]) -> FindFile:
    """A browser sends a file's name without its folder, so a name must stand for one file."""
    files = [(unicodedata.normalize("NFC", name), file) for name, file in uploads]
    paths: dict[str, str] = {}

    def find(path: str) -> IO[bytes]:
        name = unicodedata.normalize("NFC", path.rpartition("/")[2])
        found = [file for each, file in files if each == name]
        if not found:
            raise InvalidInput(
                Fault(("document",), _("'%s' is not among the chosen documents.") % printable(name))
            )
        if len(found) > 1 or paths.setdefault(name, path) != path:
            raise InvalidInput(Fault(("document",), _("Several documents are named '%s'.") % printable(name)))
        return found[0]

    return find


def _has(file: IO[bytes], name: str, options: Options, fields: list[str]) -> bool:
    layout = Layout()
    with suppress(InvalidInput):  # The reading that follows reports it.
        next(read_rows(file, name, _schema(fields), _for(fields, options), layout), None)
    return set(fields) <= set(layout.columns.values())


def _schema(fields: list[str]) -> JsonObject:
    return {"type": "object", "properties": {each: {"type": "string"} for each in fields}, "required": fields}


def _for(fields: list[str], options: Options) -> Options:
    """A value such as "Total" may be a shop's name, so no row is taken for a sum of the others."""
    columns = {field: options.columns.get(field, field) for field in fields}
    return replace(options, columns=columns, read_totals=True)
