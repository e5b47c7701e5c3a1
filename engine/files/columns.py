"""Finds a table's header, and matches its columns to a schema's fields."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from engine.core.errors import Fault, InvalidInput, printable, unknown
from engine.core.schemas import Schema
from engine.core.values import JsonObject

HEADER_WITHIN = 50
"""How many rows of titles and notes may stand above the header."""
_MOST_FOUND = 200

Record = tuple[int, Sequence[Any]]
"""A line number and its cells."""


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


@lru_cache(4096)
def folded(name: str) -> str:
    """The name without its case, spacing, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Header:
    """A row that may be the header. The one of higher rank is the likelier."""

    matches: int
    typical: bool
    """Whether it is as wide as most rows, which a title is not."""
    width: int
    line: int
    cells: tuple[str, ...]

    @property
    def rank(self) -> tuple[int, bool, int]:
        return self.matches, self.typical, self.width


class Columns:
    def __init__(
        self, schema: JsonObject, chosen: Mapping[str, str], found: dict[str, str | None] | None = None
    ) -> None:
        self._found = {} if found is None else found
        required, defaults = schema.get("required", []), Schema(schema).with_defaults({})
        self.required: list[str] = [field for field in required if field not in defaults]
        self._fields = list(dict.fromkeys([*schema.get("properties", ()), *required]))
        self._closed = schema.get("additionalProperties") is False
        for field in chosen:
            if self._fields and field not in self._fields:
                raise InvalidInput(Fault((), unknown("field", field, self._fields)))
        self._wanted = {field: field for field in self._fields} | dict(chosen)
        # A chosen column goes to its field, even if another field has its name.
        pairs = [pair for pair in [*self._wanted.items(), *chosen.items()] if pair[1]]
        self._exact = {column: field for field, column in pairs}
        self._folded = {folded(column): field for field, column in pairs}
        self._needed = list(dict.fromkeys([*self.required, *filter(chosen.get, chosen)]))

    def field_of(self, column: str) -> str | None:
        """The column's field, its own name if the schema has room for more, or None to leave it out."""
        name = column.strip()
        other = None if self._closed or name in self._wanted else name or None
        return self._exact.get(name) or self._folded.get(folded(name[:200])) or other

    def take(self, column: str) -> str | None:
        """`field_of`, for a column that the file is known to have."""
        field = self.field_of(column)
        if len(self._found) < _MOST_FOUND and (name := printable(column.strip())):
            self._found[name] = field
        return field

    def likeliest_header(self, records: Iterable[Record]) -> Header | None:
        rows = [(line, tuple("" if is_blank(c) else str(c) for c in cells)) for line, cells in records]
        widths = Counter(sum(map(bool, cells)) for _, cells in rows)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        headers = []
        for line, cells in rows:
            matches = len({self.field_of(cell) for cell in cells} & self._wanted.keys())
            headers.append(Header(matches, sum(map(bool, cells)) >= usual, usual, line, cells))
        return max(headers, key=lambda header: header.rank, default=None)

    def fields_of(self, header: Header | None) -> list[str | None]:
        """The field of each column, or `InvalidInput` if one is missing or given twice."""
        if header is None:
            raise InvalidInput(Fault((), "The file is empty."))
        fields = [self.take(cell) for cell in header.cells]
        found = ", ".join([repr(cell[:40]) for cell in header.cells if cell][:20])
        missing = [field for field in self._needed if field not in fields]
        if self._fields and not header.matches and not missing:
            missing = self._fields
        problems = [
            f"More than one column is named {field!r}. Rename or remove one."
            for field, count in Counter(fields).items()
            if field and count > 1 and (field in self._wanted or not self._fields)
        ]
        if missing:
            names = " or ".join(repr(self._wanted[field] or field) for field in missing)
            problems.append(f"No column is named {names}. The header seems to be: {found}.")
        if problems:
            raise InvalidInput(*(Fault((), problem, header.line) for problem in problems))
        counts = Counter(fields)
        return [field if counts[field] == 1 else None for field in fields]
