"""Finds where a document shows a value that came from elsewhere, such as a language model."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from engine.documents.lines import Box, Document
from engine.extraction.layout import Layout, Span
from engine.extraction.search import Match, TextSearch
from engine.extraction.text import differ_by_slips, key_of
from engine.extraction.values import Kind, Readings, agree, is_number, kind_of, readings_of, same_value

_LEAST_MATCH = 0.85


@dataclass(frozen=True, kw_only=True)
class Source:
    page: int
    box: Box
    match: float
    """1 for the same value in any spelling, and less for text that differs in a few letters."""


class Locator:
    """Indexes a document once, for any number of values."""

    def __init__(self, document: Document) -> None:
        self._layout = Layout.of(document)

    def locate(self, value: object, near: Source | None = None) -> Source | None:
        """If the value occurs several times, this is the first, or the one closest to `near`."""
        if not (isinstance(value, str) or is_number(value)):
            return None
        sources = [
            Source(page=self._layout.page(span), box=self._layout.box(span), match=round(match, 4))
            for span, match in self._matches(value)
        ]
        if near is None:
            return next(iter(sources), None)
        return min(
            sources, key=lambda s: (abs(s.page - near.page), abs(s.box[1] - near.box[1])), default=None
        )

    def _matches(self, value: object) -> list[tuple[Span, float]]:
        if (kind := kind_of(value)) is Kind.TEXT:
            matches = self._search.find(key_of(str(value)), _LEAST_MATCH)
            return [(match.span, match.similarity) for match in matches if self._shows(match, str(value))]
        wanted = readings_of(value, kind)
        found = (each for meaning in wanted.values() for each in self._by_meaning.get(meaning, ()))
        return [(span, 1.0) for span, readings in found if agree(wanted, readings)]

    def _shows(self, match: Match, text: str) -> bool:
        printed = self._layout.text(match.span)
        if kind_of(printed) is Kind.NUMBER:  # 12.50 has the digits of 1250, but is another value.
            return same_value(printed, text)
        return match.similarity == 1 or differ_by_slips(key_of(text), match.key)

    @cached_property
    def _search(self) -> TextSearch:
        return TextSearch(self._layout)

    @cached_property
    def _by_meaning(self) -> dict[object, list[tuple[Span, Readings]]]:
        """The dates, and the numbers that are not just a part of a date."""
        dates = self._layout.values(Kind.DATE)
        in_dates = {
            (span.lines, offset)
            for span, _ in dates
            if not self._layout.text(span).isdigit()
            for offset in range(span.start, span.end)
        }
        numbers = [n for n in self._layout.values(Kind.NUMBER) if (n[0].lines, n[0].start) not in in_dates]
        by_meaning = defaultdict(list)
        for span, readings in (*dates, *numbers):
            for meaning in set(readings.values()):
                by_meaning[meaning].append((span, readings))
        return by_meaning


def locate(document: Document, value: object) -> Source | None:
    """Where `document` shows `value`, which is a text, a number or a date."""
    return Locator(document).locate(value)
