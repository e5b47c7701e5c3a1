"""Finds a text in a document, even if it runs over several lines or OCR misread some of it."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from engine.extraction.layout import Layout, Span
from engine.extraction.text import key_of, similarity, trigrams

_MOST_PLACES = 200  # A trigram that occurs more often says little about where a text is.
_LONGEST_NEAR = 1000  # Longer texts must match exactly, as comparing them takes quadratic time.


class Match(NamedTuple):
    span: Span
    key: str
    similarity: float


class TextSearch:
    """Joins the letters and digits along all of a layout's paths into one string, and searches that."""

    def __init__(self, layout: Layout) -> None:
        self._words: list[tuple[int, int, int, int]] = []
        """Each word's path, line, start and end."""
        self._offsets = [0]
        keys_by_line = [[key_of(line.text[start:end]) for start, end in line.words] for line in layout.lines]
        keys = []
        for number, path in enumerate(layout.paths):
            for index in path:
                for (start, end), key in zip(layout.lines[index].words, keys_by_line[index], strict=True):
                    if key:
                        keys.append(key)
                        self._words.append((number, index, start, end))
                        self._offsets.append(self._offsets[-1] + len(key))
        self._joined = "".join(keys)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each trigram occurs."""
        places = defaultdict(list)
        for offset, trigram in enumerate(trigrams(self._joined)):
            places[trigram].append(offset)
        return dict(places)

    def find(self, key: str, least: float) -> list[Match]:
        """The runs of words that equal `key`, or else the nearest with `least` similarity or more."""
        if exact := self._exact(key):
            return exact
        nearest = max(self._near(key), key=lambda match: match.similarity, default=None)
        return [nearest] if nearest and nearest.similarity >= least else []

    def _exact(self, key: str) -> list[Match]:
        matches: dict[Span, Match] = {}
        offset = -1
        while key and (offset := self._joined.find(key, offset + 1)) >= 0:
            first, after = bisect_left(self._offsets, offset), bisect_left(self._offsets, offset + len(key))
            whole_words = (self._offsets[first], self._offsets[after]) == (offset, offset + len(key))
            if whole_words and (span := self._span(first, after)):
                matches[span] = Match(span, key, 1.0)
        return list(matches.values())

    def _near(self, key: str) -> list[Match]:
        if len(key) > _LONGEST_NEAR:
            return []
        hits = [
            (place, place - position)
            for position, trigram in enumerate(trigrams(key))
            if len(places := self.places.get(trigram, ())) <= _MOST_PLACES
            for place in places
        ]
        slack = 2 + len(key) // 8
        windows = set()
        for likely_start, _ in Counter(start for _, start in hits).most_common(3):
            close = [hit for hit in hits if abs(hit[1] - likely_start) <= slack]
            if len(close) >= 0.3 * (len(key) - 2):
                start, end = min(close)[1], max(close)[1] + len(key)
                windows |= {(a, b) for a in self._edges_near(start) for b in self._edges_near(end) if a < b}
        matches = []
        for first, after in sorted(windows):
            found = self._joined[self._offsets[first] : self._offsets[after]]
            if len(found) <= 2 * len(key) and (span := self._span(first, after)):
                matches.append(Match(span, found, similarity(key, found)))
        return matches

    def _edges_near(self, offset: int) -> set[int]:
        before, after = bisect_right(self._offsets, offset) - 1, bisect_left(self._offsets, offset)
        return {max(before, 0), min(after, len(self._words))}

    def _span(self, first: int, after: int) -> Span | None:
        words = self._words[first:after]
        if words[0][0] != words[-1][0]:
            return None
        return Span(tuple(dict.fromkeys(word[1] for word in words)), words[0][2], words[-1][3])
