"""A list of flat objects as a table: a row for each object, and a column for each key."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from engine.core.definition.file_references import with_file_names
from engine.web.rendering.values import MOST_COLUMNS, is_flat_object
from review.tasks.words import answer_word, field_label
from review.web.forms.fields import ABSENT, Widget

if TYPE_CHECKING:
    from review.web.forms.controls import Control


@dataclass(frozen=True, kw_only=True)
class Column:
    label: str
    hint: str
    kind: str
    """The type of widget in it, which decides its width."""


@dataclass(frozen=True, kw_only=True)
class Cell:
    column: Column
    control: Control | None
    text: str
    """What it shows if it has no control."""


@dataclass(frozen=True, kw_only=True)
class Row:
    control: Control
    cells: list[Cell]
    """Empty if the row is edited as JSON."""

    @property
    def faulty(self) -> list[Control]:
        return [each for each in (self.control, *self.control.children) if each.errors]


@dataclass(frozen=True, kw_only=True)
class Table:
    columns: list[Column]
    rows: list[Row]


def table_of(control: Control) -> Table | None:
    """None unless the control is a list of flat objects with few enough keys."""
    rows = control.children
    if control.field.widget != Widget.LIST or not all(is_flat_object(row.field.value) for row in rows):
        return None
    kinds: dict[Any, str] = {}
    for cell in (cell.field for row in rows for cell in row.children):
        if cell.widget in (Widget.OBJECT, Widget.LIST, Widget.FILE):
            return None
        if kinds.get(cell.path[-1], Widget.FIXED) in (Widget.FIXED, Widget.JSON):
            kinds[cell.path[-1]] = cell.widget
    kinds |= {key: Widget.FIXED for row in rows for key in row.field.value if key not in kinds}
    if not 0 < len(kinds) <= MOST_COLUMNS:
        return None
    columns = {}
    for key, kind in kinds.items():
        shape = rows[0].field.shape.child(key)
        hint = shape.keywords.get("description", "")
        columns[key] = Column(label=field_label(key, shape), hint=hint, kind=kind)
    return Table(columns=list(columns.values()), rows=[_row(row, columns) for row in rows])


def _row(row: Control, columns: dict[Any, Column]) -> Row:
    if row.field.widget not in (Widget.OBJECT, Widget.FIXED):
        return Row(control=row, cells=[])
    controls = {each.field.path[-1]: each for each in row.children if each.field.widget != Widget.FIXED}
    cells = []
    for key, column in columns.items():
        value = row.field.value.get(key, ABSENT)
        text = "" if value is ABSENT else answer_word(with_file_names(value))
        cells.append(Cell(column=column, control=controls.get(key), text=text))
    return Row(control=row, cells=cells)
