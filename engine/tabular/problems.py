"""What can be wrong with a file or a row.

A file is checked once, perhaps by a worker, and its preview is read in any language. So a problem keeps its
code and its particulars, and becomes a sentence when it is shown.
"""

from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext, gettext_noop

from engine.core.errors import Fault, InvalidInput, TooLarge, printable

MOST_CELLS = 16_384
"""In one row. It is the number of columns in Excel."""

_SENTENCES = {
    "empty": gettext_noop("The file is empty."),
    "no_rows": gettext_noop("The file has no rows."),
    "format": gettext_noop("A %(suffix)s file cannot be read. Save it as .xlsx or .csv."),
    "too_many_bytes": gettext_noop(
        "The file has %(size)s bytes, over the limit of %(most)s (TOOLSNODE_MAX_FILE_BYTES)."
    ),
    "too_many_rows": gettext_noop(
        "The file has more rows than the limit of %(most)s (TOOLSNODE_MAX_FILE_ROWS)."
    ),
    "unpacks_too_large": gettext_noop(
        "The workbook unpacks to %(size)s bytes, over %(factor)s times the limit of %(most)s"
        " (TOOLSNODE_MAX_FILE_BYTES)."
    ),
    "too_many_cells": gettext_noop("A row has more than %(most)s cells, which is all that a sheet can have."),
    "long_line": gettext_noop(
        "A row is over %(factor)s times the limit of %(most)s bytes (TOOLSNODE_MAX_VALUE_BYTES)."
    ),
    "too_many_texts": gettext_noop(
        "The workbook has more texts than the limit of %(most)s (TOOLSNODE_MAX_PARSED_VALUES)."
    ),
    "large_part": gettext_noop("The workbook's %(name)s is too large to read. Save the sheet as .csv."),
    "encoding": gettext_noop("The file is not %(encoding)s text. Choose its encoding, or save it as UTF-8."),
    "unknown_encoding": gettext_noop("Unknown encoding %(encoding)s. Try cp1252 or gb18030."),
    "damaged_workbook": gettext_noop("The file is not a readable .xlsx workbook: %(reason)s"),
    "several_sheets": gettext_noop(
        "The sheets %(sheets)s could each be the table. Choose the sheet to read."
    ),
    "no_such_sheet": gettext_noop("No sheet is named %(sheet)s. Choose one of %(sheets)s."),
    "no_such_line": gettext_noop("Line %(number)s has no cells. Choose another header line."),
    "missing_column": gettext_noop(
        "No column is named %(names)s. The header has %(found)s. Choose the column, or another header line."
    ),
    "repeated_column": gettext_noop(
        "More than one column is named %(name)s. Choose one, or rename the others."
    ),
    "repeated_key": gettext_noop("More than one key is named %(name)s."),
    "few_cells": gettext_noop("The header has %(width)s columns, and this row %(count)s."),
    "many_cells": gettext_noop(
        "The header has %(width)s columns, and this row %(count)s. Quote any text that holds %(separator)s."
    ),
    "runs_on": gettext_noop("A quoted cell makes this row run on to line %(last)s."),
    "stray_quote": gettext_noop(
        "A quote is not closed, or has text after it. Quote the whole cell,"
        ' and write a quote inside it as "".'
    ),
    "total": gettext_noop(
        "This row is labelled as a total. Skip it or, if it is data, choose to read such rows."
    ),
    "bad_json": gettext_noop("This is not valid JSON: %(reason)s."),
    "after_list": gettext_noop("There is more after the end of the list."),
    "not_object": gettext_noop("A row must be an object, not %(type)s."),
    "cell_not_json": gettext_noop("%(cell)s is not valid JSON."),
    "not_date": gettext_noop("%(cell)s is not a date with a four-digit year, such as 2024-03-01."),
    "other_decimal": gettext_noop("%(cell)s does not fit the decimal mark that was chosen."),
    "other_date_order": gettext_noop("%(cell)s does not fit the order of day and month that was chosen."),
    "ambiguous_number": gettext_noop("%(cell)s could be %(first)s or %(second)s. Choose the decimal mark."),
    "ambiguous_date": gettext_noop(
        "%(cell)s could be %(first)s or %(second)s. Choose the order of day and month."
    ),
    "currencies": gettext_noop("The column mixes the currencies %(currencies)s. Use one to a column."),
    "cell_error": gettext_noop("The cell shows the error %(cell)s. Correct it in the workbook."),
    "unsaved_formula": gettext_noop(
        "The cell's formula has no saved value. Open the workbook in a spreadsheet program, and save it."
    ),
    "empty_cell": gettext_noop("It is empty."),
    "not_text": gettext_noop("It must be text."),
    "long_label": gettext_noop("It must be one line of up to %(most)s characters."),
    "several_labels": gettext_noop("It holds %(count)s labels. An example has one."),
    "label_count": gettext_noop(
        "A set needs examples of 2 to %(most)s different labels. These have %(count)s."
    ),
    "not_uploaded": gettext_noop("It was not stored. %(reason)s"),
    "too_many_documents": gettext_noop(
        "There are more documents than the limit of %(most)s (TOOLSNODE_MAX_FILE_ROWS)."
    ),
    "same_document": gettext_noop("It is the same document as %(name)s."),
    "started_document": gettext_noop("It has already been started for this flow, as %(name)s on %(time)s."),
    "document": gettext_noop("This is a PDF or a picture, not a table. Use Runs from documents."),
    "more": gettext_noop("And %(count)s more."),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem(Fault):
    """Its `message` is in English."""

    code: str
    particulars: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def translated(self) -> str:
        return gettext(_SENTENCES[self.code]) % self.particulars


def problem(code: str, *path: str | int, line: int | None = None, **particulars: object) -> Problem:
    texts = {key: printable(str(value)) for key, value in particulars.items()}
    return Problem(path, _SENTENCES[code] % texts, line, code=code, particulars=texts)


def refusal(code: str, line: int | None = None, **particulars: object) -> InvalidInput:
    return InvalidInput(problem(code, line=line, **particulars))


def too_many_cells(line: int | None = None) -> TooLarge:
    return TooLarge(problem("too_many_cells", line=line, most=f"{MOST_CELLS:,}"))
