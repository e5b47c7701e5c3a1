"""Turns printed text into the type that a JSON schema asks for."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from engine.documents.lines import Document
from engine.extraction.layout import Layout
from engine.extraction.values import Kind, Readings, readings_of, same_value

# The weight of each convention before any evidence, as a number of examples.
_PRIOR = {"plain": 1.0, ".": 0.1, ",": 0.1, "dmy": 0.1, "mdy": 0.1, "ymd": 0.005}
_DOCUMENT_WEIGHT = 20


@dataclass(frozen=True)
class Converted:
    value: Any
    certainty: float
    """Less than 1 if the text has several meanings, as 03/04/2025 and 1,234 do."""


def convert(text: str, schema: Mapping[str, Any], document: Document | None = None) -> Converted | None:
    """`None` if the text is not of the schema's type. The document's other values may settle an ambiguity."""
    return convert_text(text, schema, Layout.of(document) if document else Layout(), {})


def convert_text(
    text: str, schema: Mapping[str, Any], layout: Layout, conventions: Mapping[str, int]
) -> Converted | None:
    """`conventions` counts the examples that showed each decimal mark, or each order of day and month."""
    if "enum" in schema:
        return next((Converted(option, 1.0) for option in schema["enum"] if same_value(option, text)), None)
    declared = schema.get("type", "string")
    types = {declared} if isinstance(declared, str) else set(declared)
    if "string" in types and schema.get("format") != "date":
        return Converted(text, 1.0)
    if not types & {"string", "number", "integer"}:
        return None
    kind = Kind.DATE if "string" in types else Kind.NUMBER
    readings = readings_of(text, kind)
    if kind is Kind.NUMBER and "number" not in types:
        readings = {mark: number for mark, number in readings.items() if number == int(number)}
    if not readings:
        return None
    meaning, certainty = _likeliest(readings, kind, layout, conventions)
    if isinstance(meaning, date):
        return Converted(meaning.isoformat(), certainty)
    whole = "number" not in types or meaning.as_tuple().exponent == 0
    return Converted(int(meaning) if whole else float(meaning), certainty)


def _likeliest(
    readings: Readings, kind: Kind, layout: Layout, conventions: Mapping[str, int]
) -> tuple[Any, float]:
    if len(set(readings.values())) == 1:
        return next(iter(readings.values())), 1.0
    # The other values of this document count for more than the examples, which may be from other countries.
    shown = Counter(convention_of(other) for _, other in layout.values(kind))
    examples = sum(conventions.values())
    weights: dict[Any, float] = defaultdict(float)
    for convention, meaning in readings.items():
        in_document = shown[convention] / max(1, sum(shown[each] for each in readings))
        weights[meaning] += _PRIOR[convention] + conventions.get(convention, 0)
        weights[meaning] += in_document * _DOCUMENT_WEIGHT * (1 + examples)
    # On a tie, 1,234 is taken for a whole number, since few amounts have three decimals.
    best = max(weights, key=lambda meaning: (weights[meaning], kind is Kind.NUMBER and abs(meaning)))
    return best, weights[best] / sum(weights.values())


def convention_of(readings: Readings) -> str | None:
    """The convention that a text proves, if it proves one. Few write the year first with only two digits."""
    likely = readings.keys() - {"ymd"} or readings.keys()
    return next(iter(likely)) if len(likely) == 1 else None
