"""What goes into the reader, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from engine.core.errors import Fault
from engine.core.values import JsonObject


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a user can say about a file that does not say it itself."""

    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a field of the schema, the column that holds it under another name, or "" to leave it out."""
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None


@dataclass(frozen=True)
class Row:
    line: int
    """Where the row starts, counted from 1 as an editor or a spreadsheet shows it."""
    values: JsonObject
    faults: tuple[Fault, ...] = ()
    """Why the row cannot be used. Its values are then incomplete."""


def bad_row(line: int, message: str) -> Row:
    return Row(line, {}, (Fault((), message, line),))
