"""The texts that a field had in the examples, which help to find it again and to mend OCR's slips."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from engine.extraction.candidates import Candidate, Indexed
from engine.extraction.layout import Span
from engine.extraction.text import differ_by_slips, key_of, trigrams, word_ranges

_LEAST_SIMILARITY = 0.88
_MOST_TRIED = 6


class KnownValues:
    def __init__(self, values: Sequence[str]) -> None:
        self.values = list(values)
        self._counts = Counter(map(key_of, values))
        self._spelling = {key_of(value): value for value in values}
        self._keys_with: dict[str, list[str]] = defaultdict(list)
        for key in self._counts:
            for trigram in trigrams(key):
                self._keys_with[trigram].append(key)

    def add_to(self, candidates: list[Candidate], document: Indexed, without: str = "") -> list[Candidate]:
        """Marks the candidates that are known values, and adds known values that the document nearly shows.

        In training, `without` is the key of the document's own label, which must not give the answer away.
        """
        by_value = {(each.span, each.readings["plain"]): each for each in candidates}
        for key in self._likely_keys(document, without):
            for span, printed, similarity in document.search.find(key, _LEAST_SIMILARITY):
                if printed == key or self._may_mend(key, span, document):
                    by_value[span, key] = Candidate(span, "", {"plain": key}, similarity=similarity)
        return [
            each._replace(text=self._text(each, key, document), known=count)
            if (count := self._count(key, without))
            else each
            for (_, key), each in by_value.items()
        ]

    def _may_mend(self, key: str, span: Span, document: Indexed) -> bool:
        """A PDF's own text, of confidence 1, has no slips. Nor is a lone letter, as in `Block B`, one."""
        printed = document.layout.text(span)
        return (
            document.layout.confidence(span) < 1
            and differ_by_slips(key, key_of(printed))
            and _lone_letters(printed) == _lone_letters(self._spelling[key])
        )

    def _text(self, candidate: Candidate, key: str, document: Indexed) -> str:
        """Punctuation can change what digits mean, so `12-3` does not take the spelling of a known `1-23`."""
        printed, known = document.layout.text(candidate.span), self._spelling[key]
        if candidate.similarity < 1:
            return known
        same_digits = re.findall(r"\d+", printed) == re.findall(r"\d+", known)
        return known if same_digits and document.layout.confidence(candidate.span) < 1 else printed

    def _count(self, key: str, without: str) -> int:
        return self._counts[key] - (key == without)

    def _likely_keys(self, document: Indexed, without: str) -> list[str]:
        shared = Counter(
            key for trigram in document.search.places for key in self._keys_with.get(trigram, ())
        )
        shares = {key: n / (len(key) - 2) for key, n in shared.items() if self._count(key, without)}
        return [
            key for key in sorted(shares, key=lambda key: -shares[key])[:_MOST_TRIED] if shares[key] > 0.6
        ]


def _lone_letters(text: str) -> list[str]:
    keys = (key_of(text[start:end]) for start, end in word_ranges(text))
    return [key for key in keys if len(key) == 1 and key.isascii()]
