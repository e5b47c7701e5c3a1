"""Arranges the lines of a document in rows and columns, and names stretches of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from engine.documents.lines import Box, Document, Line
from engine.extraction.dates import find_dates
from engine.extraction.numbers import find_numbers
from engine.extraction.rows import overlap, turned, upright_rows
from engine.extraction.text import word_ranges
from engine.extraction.values import Kind, Readings

_NEARBY = 12  # How many lines are searched for a neighbour, which keeps the work linear.


class Span(NamedTuple):
    """Text from `start` in the first of `lines` to `end` in the last. All are on one page."""

    lines: tuple[int, ...]
    start: int
    end: int


@dataclass(kw_only=True)
class PlacedLine:
    """A line, with the indexes of its neighbours."""

    text: str
    box: Box
    confidence: float
    page: int
    row: int
    words: list[tuple[int, int]]
    left: int | None = None
    right: int | None = None
    above: int | None = None
    below: int | None = None

    @property
    def height(self) -> float:
        return max(self.box[3] - self.box[1], 1e-4)


@dataclass
class Layout:
    lines: list[PlacedLine] = field(default_factory=list)
    """In reading order."""
    rows: list[list[int]] = field(default_factory=list)
    turns: dict[int, int] = field(default_factory=dict)
    """The quarter turns that made each page's boxes upright."""

    @classmethod
    def of(cls, document: Document) -> "Layout":
        layout = cls()
        for page in document.pages:
            rows, layout.turns[page.number] = upright_rows(page)
            for row in rows:
                layout._add_row(row, page.number)
        return layout

    def _add_row(self, row: list[Line], page: int) -> None:
        first = len(self.lines)
        earlier = [i for i in reversed(range(max(0, first - _NEARBY), first)) if self.lines[i].page == page]
        for index, line in enumerate(row, first):
            text = " ".join(line.text.split())
            placed = PlacedLine(
                text=text,
                box=line.box,
                confidence=line.confidence,
                page=page,
                row=len(self.rows),
                words=word_ranges(text),
            )
            if index > first:
                placed.left, self.lines[-1].right = index - 1, index
            if over := [i for i in earlier if overlap(self.lines[i].box, line.box) > 0]:
                nearest = [i for i in over if self.lines[i].row == self.lines[over[0]].row]
                placed.above = max(nearest, key=lambda i: overlap(self.lines[i].box, line.box))
                if self.lines[placed.above].below is None:
                    self.lines[placed.above].below = index
            self.lines.append(placed)
        self.rows.append(list(range(first, len(self.lines))))

    @cached_property
    def paths(self) -> list[list[int]]:
        """The orders in which text may run on: each page row by row, and each column downwards."""
        pages: dict[int, list[int]] = {}
        columns: dict[int, list[int]] = {}
        for index, line in enumerate(self.lines):
            pages.setdefault(line.page, []).append(index)
            column = columns.pop(index, [])
            column.append(index)
            columns[index if line.below is None else line.below] = column
        return [*pages.values(), *(column for column in columns.values() if len(column) > 1)]

    def values(self, kind: Kind) -> list[tuple[Span, Readings]]:
        """The document's numbers or dates, in reading order."""
        return self._dates if kind is Kind.DATE else self._numbers

    @cached_property
    def _dates(self) -> list[tuple[Span, Readings]]:
        found = ((i, date) for i, line in enumerate(self.lines) for date in find_dates(line.text))
        return [(Span((i,), start, end), readings) for i, (start, end, readings) in found]

    @cached_property
    def _numbers(self) -> list[tuple[Span, Readings]]:
        found = ((i, number) for i, line in enumerate(self.lines) for number in find_numbers(line.text))
        return [(Span((i,), start, end), readings) for i, (start, end, readings) in found]

    def pieces(self, span: Span) -> Iterator[tuple[PlacedLine, int, int]]:
        for index in span.lines:
            line = self.lines[index]
            start = span.start if index == span.lines[0] else 0
            yield line, start, span.end if index == span.lines[-1] else len(line.text)

    def text(self, span: Span) -> str:
        return " ".join(line.text[start:end] for line, start, end in self.pieces(span))

    def page(self, span: Span) -> int:
        return self.lines[span.lines[0]].page

    def confidence(self, span: Span) -> float:
        return min(self.lines[index].confidence for index in span.lines)

    def box(self, span: Span) -> Box:
        """The place of a part of a line is estimated as if all characters were equally wide."""
        boxes = []
        for line, start, end in self.pieces(span):
            left, top, right, bottom = line.box
            step = (right - left) / len(line.text)
            boxes.append((left + start * step, top, left + end * step, bottom))
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        upright = min(lefts), min(tops), max(rights), max(bottoms)
        left, top, right, bottom = (round(edge, 4) for edge in turned(upright, -self.turns[self.page(span)]))
        return left, top, right, bottom
