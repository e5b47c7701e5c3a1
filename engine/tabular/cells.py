"""Gives each cell the type that the schema asks for. Text stays text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

from engine.core.errors import InvalidInput
from engine.core.parsing import load_bounded
from engine.core.values import JsonObject
from engine.tabular.dates import date_readings
from engine.tabular.numbers import number_readings, split_currency
from engine.tabular.problems import refusal
from engine.tabular.records import BadCell, ShownNumber, is_blank

_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


@dataclass
class SchemaField:
    """One field of the schema, and how its column spells numbers or dates."""

    types: set[str]
    format: str | None = None
    spelling: str | None = None
    """The decimal mark or the order of day and month, if the user gave it."""
    usual: str | None = None
    """The mark that is taken as decimal if no cell of the column shows otherwise."""
    shown: set[str] = field(default_factory=set)
    currencies: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, schema: Any, root: JsonObject) -> "SchemaField":
        types, dated = set[str](), None
        for branch in _branches(schema, root, 8):
            named = branch.get("type", ())
            types.update([named] if isinstance(named, str) else named)
            listed = [branch["const"]] if "const" in branch else branch.get("enum", ())
            types.update(_NAMES.get(type(value), "object") for value in listed)
            if branch.get("format") in ("date", "date-time"):
                dated = branch["format"]
        return cls(types, dated)

    @property
    def is_text(self) -> bool:
        return not self.format and (not self.types or "string" in self.types)

    @property
    def has_spellings(self) -> bool:
        return bool(self.format) or (not self.is_text and bool(self.types & {"integer", "number"}))

    def observe(self, cell: object) -> None:
        """Notes a cell's currency, and whether it can be read in one way only, as 1,5 or 31/01/2024 can."""
        if isinstance(cell, str) and (readings := self._readings(cell)):
            if len(readings) == 1:
                self.shown.update(readings)
            if len(self.currencies) < 5 and (currency := self._currency(cell)):
                self.currencies.add(currency)

    def typed(self, cell: Any) -> Any:
        """The cell's JSON value, or `InvalidInput`. A wrong type is left to the schema."""
        if isinstance(cell, BadCell):
            raise InvalidInput(cell.fault)
        wants_text = "string" in self.types and not self.types & {"integer", "number", "boolean"}
        if isinstance(cell, ShownNumber):
            cell = cell.text if wants_text or (cell.is_code and not self.types) else cell.value
        if isinstance(cell, date | time | timedelta):
            if isinstance(cell, datetime) and cell.time() == time() and self.format != "date-time":
                cell = cell.date()
            cell = str(cell) if isinstance(cell, timedelta) else cell.isoformat()
        if isinstance(cell, float) and self.types - {"null"} == {"integer"} and cell.is_integer():
            return int(cell) if abs(cell) < 2**53 else cell
        if not isinstance(cell, str):
            return str(cell).lower() if wants_text and isinstance(cell, int | float) else cell
        if self.is_text:
            return cell
        if self.has_spellings and (readings := self._readings(cell)):
            return self._chosen(cell, readings)
        if self.format:
            raise refusal("not_date", cell=repr(cell[:60]))
        if "boolean" in self.types and cell.strip().lower() in _TRUTHS:
            return _TRUTHS[cell.strip().lower()]
        if self.types & {"array", "object"}:
            try:
                return load_bounded(cell)
            except (ValueError, RecursionError):
                raise refusal("cell_not_json", cell=repr(cell[:60])) from None
        return cell

    def _readings(self, cell: str) -> dict[str, Any]:
        if is_blank(cell):
            return {}
        if not self.format:
            readings = number_readings(split_currency(cell)[0])
            whole = {mark: value for mark, value in readings.items() if isinstance(value, int)}
            return readings if "number" in self.types or self.spelling else whole or readings
        return {
            order: (moment.date() if self.format == "date" else moment).isoformat()
            for order, moment in date_readings(cell).items()
        }

    def _currency(self, cell: str) -> str:
        return "" if self.format else split_currency(cell)[1]

    def _chosen(self, cell: str, readings: dict[str, Any]) -> Any:
        if len(self.currencies) > 1 and self._currency(cell):
            raise refusal("currencies", currencies=", ".join(sorted(self.currencies)))
        if self.spelling and self.spelling not in readings:
            raise refusal("other_date_order" if self.format else "other_decimal", cell=repr(cell))
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        # Money seldom has three decimals, so 1.234 € is not taken for a decimal unless its column says so.
        usual = self.usual if self.usual and self.usual in cell and not self.currencies else ""
        shown = {self.spelling} if self.spelling else self.shown or {usual}
        if len(shown) == 1 and (spelling := next(iter(shown))):
            return readings[spelling]
        first, second = readings.values()
        code = "ambiguous_date" if self.format else "ambiguous_number"
        raise refusal(code, cell=repr(cell), first=first, second=second)


def _branches(schema: Any, root: JsonObject, depth: int) -> Iterable[JsonObject]:
    if not isinstance(schema, dict) or not depth:
        return
    yield schema
    inner = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    if schema.get("$ref", "").startswith("#/$defs/"):
        inner.append(root.get("$defs", {}).get(schema["$ref"].removeprefix("#/$defs/")))
    for each in inner:
        yield from _branches(each, root, depth - 1)
