"""Lists the stretches of a document that could be a field's value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from engine.documents.lines import Document
from engine.extraction.layout import Layout, Span
from engine.extraction.search import TextSearch
from engine.extraction.text import key_of
from engine.extraction.values import Kind, Readings

_MOST_INNER_WORDS = 3
_MOST_EDGE_WORDS = 12


class Candidate(NamedTuple):
    span: Span
    text: str
    readings: Readings
    known: int = 0
    """How many examples had this value."""
    similarity: float = 1.0
    """Less than 1 if `text` is a known value that stands in for what OCR read."""


@dataclass(frozen=True)
class Extent:
    """The most lines, and the most letters and digits, that a field's value is expected to have."""

    lines: int
    length: int


class Indexed:
    """A document, with the indexes that all of its fields share."""

    def __init__(self, document: Document) -> None:
        self.layout = Layout.of(document)

    @cached_property
    def search(self) -> TextSearch:
        return TextSearch(self.layout)

    def candidates(self, kind: Kind, extent: Extent) -> list[Candidate]:
        layout = self.layout
        if kind is not Kind.TEXT:
            return [Candidate(span, layout.text(span), readings) for span, readings in layout.values(kind)]
        candidates = []
        for span in dict.fromkeys((*_parts_of_lines(layout), *_runs_of_lines(layout, extent.lines))):
            text = layout.text(span)
            if 0 < len(key := key_of(text)) <= extent.length:
                candidates.append(Candidate(span, text, {"plain": key}))
        return candidates


def _parts_of_lines(layout: Layout) -> Iterator[Span]:
    """Each line, its beginnings and endings, and the short runs of words inside it."""
    for index, line in enumerate(layout.lines):
        words, count = line.words, len(line.words)
        for first in range(count):
            afters = {*range(first + 1, first + 1 + (_MOST_INNER_WORDS if first else _MOST_EDGE_WORDS))}
            if first < _MOST_EDGE_WORDS:
                afters.add(count)
            for after in sorted(afters):
                if after <= count:
                    yield Span((index,), words[first][0], words[after - 1][1])


def _runs_of_lines(layout: Layout, most: int) -> Iterator[Span]:
    """Runs of lines. One may begin after a label in its first line, and end before a label in its last."""
    for path in layout.paths:
        for first, index in enumerate(path):
            line = layout.lines[index]
            starts = [
                0,
                *[start for start, _ in line.words if line.text[:start][-2:].strip().endswith(":")][:1],
            ]
            for after in range(first + 2, min(first + most, len(path)) + 1):
                last = layout.lines[path[after - 1]]
                labels = [start for start, end in last.words[1:] if last.text[end - 1] == ":"]
                ends = [len(last.text), *(len(last.text[:start].rstrip()) for start in labels[:1])]
                yield from (Span(tuple(path[first:after]), start, end) for start in starts for end in ends)
