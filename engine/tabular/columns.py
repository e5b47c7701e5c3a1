"""Matches a table's columns to a schema's fields."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from engine.core.definition.schemas import Schema
from engine.core.errors import Fault, InvalidInput, printable, unknown
from engine.core.values import JsonObject
from engine.tabular.problems import problem
from engine.tabular.records import Record

_MOST_FOUND = 200


@lru_cache(4096)
def folded(name: str) -> str:
    """The name without its case, spacing, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with those that repeat told apart as `Labels (1)` and `Labels (2)`."""
    counts, seen = Counter(names), Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if name and counts[name] > 1 else name)
    return distinct


class Columns:
    def __init__(self, schema: JsonObject, chosen: Mapping[str, str], found: dict[str, str | None]) -> None:
        self._found = found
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
        return self._wanted_field(name) or other

    def take(self, column: str) -> str | None:
        """`field_of`, for a column that the file is known to have."""
        field = self.field_of(column)
        if len(self._found) < _MOST_FOUND and (name := printable(column.strip())):
            self._found[name] = field and printable(field)
        return field

    def named_in(self, names: Sequence[str]) -> set[str]:
        return {field for name in {*names, *numbered(names)} if (field := self._wanted_field(name))}

    def are_named_by(self, names: Sequence[str]) -> bool:
        """Whether these name every required field, and at least one field."""
        named = self.named_in(names)
        return bool(named) and named.issuperset(self._needed)

    def are_all_fields(self, names: Sequence[str]) -> bool:
        return all(self._wanted_field(name) for name in names if name)

    def fields_of(self, header: Record) -> list[str | None]:
        """The field of each column, or `InvalidInput` if one is missing or given twice."""
        names = header.texts
        fields = [self.take(name) for name in numbered(names)]
        named = self.named_in(names)
        missing = [field for field in self._needed if field not in named] or ([] if named else self._fields)
        counts = Counter(map(self._wanted_field, names)) | Counter(fields)
        problems = [
            problem("repeated_column", line=header.line, name=repr(self._wanted.get(field) or field))
            for field, count in counts.items()
            if field and count > 1
        ]
        if missing:
            wanted = ", ".join(repr(self._wanted[field] or field) for field in missing)
            found = ", ".join([repr(name[:40]) for name in names if name][:20])
            problems.append(problem("missing_column", line=header.line, names=wanted, found=found))
        if problems:
            raise InvalidInput(*problems)
        return fields

    def _wanted_field(self, name: str) -> str | None:
        return self._exact.get(name) or (self._folded.get(folded(name[:200])) if name else None)
