"""What goes into the reader, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from engine.core.errors import Fault
from engine.core.values import JsonObject


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a user can say about a file that does not say it itself."""

    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    separator: str | None = None
    skip_hidden_rows: bool = False
    read_totals: bool = False
    """Whether rows that are labelled as totals are data."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a field of the schema, the column that holds it under another name, or "" to leave it out."""
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None


@dataclass(frozen=True)
class Record:
    """A line of a text file or a row of a sheet, split into cells."""

    line: int
    cells: Sequence[Any]
    last_line: int = 0
    """Where it ends, if a quoted cell holds line breaks."""
    is_text: bool = False
    """Whether a separator split it."""
    has_stray_quote: bool = False
    is_hidden: bool = False

    @property
    def is_blank(self) -> bool:
        return all(map(is_blank, self.cells))

    @property
    def texts(self) -> list[str]:
        return [str(cell).strip() for cell in self.cells]


@dataclass(frozen=True)
class Row:
    line: int
    """Where the row starts, counted from 1 as an editor or a spreadsheet shows it."""
    values: JsonObject
    faults: tuple[Fault, ...] = ()
    """Why the row cannot be used. Its values are then incomplete."""
    cells: Mapping[str, Any] = field(default_factory=dict)
    """The row as the file has it, by field or else by column."""

    def refused(self, *faults: Fault) -> "Row":
        return replace(self, faults=tuple(replace(fault, line=self.line) for fault in faults))


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


@dataclass(frozen=True)
class ShownNumber:
    """A workbook's number that has a format. A text field gets `text`."""

    value: float
    text: str
    is_code: bool

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class BadCell:
    """A workbook's cell that has no value to give."""

    text: str
    fault: Fault

    def __str__(self) -> str:
        return self.text
