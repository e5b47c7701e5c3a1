"""Lists the stretches of a document that could be a field's value."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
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

    def candidates(self, kind: Kind, extent: Extent, lines: Iterable[int]) -> list[Candidate]:
        """All numbers, all dates, or the texts that begin in one of `lines`."""
        layout = self.layout
        if kind is not Kind.TEXT:
            return [Candidate(span, layout.text(span), readings) for span, readings in layout.values(kind)]
        candidates = []
        spans = (
            span for i in lines for span in (*_parts_of_line(layout, i), *_runs_from(layout, i, extent.lines))
        )
        for span in dict.fromkeys(spans):
            text = layout.text(span)
            if 0 < len(key := key_of(text)) <= extent.length:
                candidates.append(Candidate(span, text, {"plain": key}))
        return candidates


def _parts_of_line(layout: Layout, index: int) -> Iterator[Span]:
    """The line, its beginnings and endings, and the short runs of words inside it."""
    words = layout.lines[index].words
    for first, (start, _) in enumerate(words):
        ends = [end for _, end in words[first : first + (_MOST_INNER_WORDS if first else _MOST_EDGE_WORDS)]]
        if first < _MOST_EDGE_WORDS:
            ends.append(words[-1][1])
        yield from (Span((index,), start, end) for end in ends)


def _runs_from(layout: Layout, index: int, most: int) -> Iterator[Span]:
    """Runs of lines, in reading order or down a column. A label in the first or last line may be left out."""
    line = layout.lines[index]
    labelled = [start for (_, end), (start, _) in pairwise(line.words) if line.text[end - 1] == ":"]
    following = [
        i for i in range(index, min(index + most, len(layout.lines))) if layout.lines[i].page == line.page
    ]
    column = [index]
    while len(column) < most and (below := layout.lines[column[-1]].below) is not None:
        column.append(below)
    for run in (tuple(path[:count]) for path in (following, column) for count in range(2, len(path) + 1)):
        last = layout.lines[run[-1]]
        labels = [end for (_, end), (_, label_end) in pairwise(last.words) if last.text[label_end - 1] == ":"]
        yield from (
            Span(run, start, end) for start in (0, *labelled[:1]) for end in (len(last.text), *labels[:1])
        )
