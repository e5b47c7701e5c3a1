"""What was learned about one field."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine.documents.lines import Box
from engine.extraction.candidates import Candidate, Extent, Indexed
from engine.extraction.choice import choose, confidence_of
from engine.extraction.conversion import convert_text
from engine.extraction.features import Describer
from engine.extraction.known_values import KnownValues
from engine.extraction.ranking import Ranker, Table
from engine.extraction.values import Kind

BATCH_LINES = 200
"""The most lines whose texts are ranked at once. It bounds the memory that a long document takes."""


@dataclass(frozen=True, kw_only=True)
class Found:
    value: Any
    confidence: float
    page: int
    box: Box


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What a field's values look like. It holds only JSON values."""

    kind: str
    most_lines: int
    longest: int
    known: list[str]
    schema: dict[str, str]
    """The form that the labels had, for when no schema is given."""

    @cached_property
    def _known_values(self) -> KnownValues:
        return KnownValues(self.known)

    def tabulate(
        self, document: Indexed, lines: Iterable[int], without: str = ""
    ) -> tuple[list[Candidate], Table]:
        kind = Kind(self.kind)
        candidates = document.candidates(kind, Extent(self.most_lines, self.longest), lines)
        if self.known:
            candidates = self._known_values.add_to(candidates, document, without)
        return candidates, Table.of(Describer(document.layout, kind, candidates), candidates)


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """What cross-validation showed. It holds only JSON values."""

    examples: int
    absent: int
    right: int
    calibration: list[float]
    conventions: dict[str, int]


@dataclass(frozen=True, eq=False)
class Field:
    profile: Profile
    statistics: Statistics
    ranker: Ranker

    def read(self, document: Indexed, schema: Mapping[str, Any] | None) -> Found | float:
        """The value, or else the confidence that the document has none."""
        layout, statistics = document.layout, self.statistics
        candidates, table = self.profile.tabulate(document, self._likely_lines(document))
        choice = choose(candidates, self.ranker.chances(table), layout)
        # By the rule of succession, n examples justify a confidence of at most (n + 1) / (n + 2).
        alike = statistics.examples - statistics.absent if choice.candidate else statistics.absent
        confidence = confidence_of(choice, np.array(statistics.calibration)) * (alike + 1) / (alike + 2)
        if choice.candidate is None:
            return round(confidence, 4) if layout.lines else 0.0
        span, text = choice.candidate.span, choice.candidate.text
        converted = convert_text(text, schema or self.profile.schema, layout, statistics.conventions)
        if converted is None:
            return 0.0
        confidence = round(confidence * converted.certainty, 4)
        return Found(
            value=converted.value, confidence=confidence, page=layout.page(span), box=layout.box(span)
        )

    def _likely_lines(self, document: Indexed) -> Iterable[int]:
        lines = range(len(document.layout.lines))
        if len(lines) <= BATCH_LINES or self.profile.kind != Kind.TEXT:
            return lines
        best: list[tuple[float, int]] = []
        for first in lines[::BATCH_LINES]:
            candidates, table = self.profile.tabulate(document, lines[first : first + BATCH_LINES])
            scores = self.ranker.scores(table)[:-1].tolist()
            scored = zip(scores, (each.span.lines[0] for each in candidates), strict=True)
            best = heapq.nlargest(BATCH_LINES, {*best, *scored})
        return sorted({line for _, line in best})
