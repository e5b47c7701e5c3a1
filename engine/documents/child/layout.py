"""Puts pieces of text in the order in which a person reads them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low
from typing import Any

Rectangle = tuple[float, float, float, float]


@dataclass(slots=True)
class Span:
    """Text along one baseline, in the page's units, measured from its top left corner."""

    text: str
    box: Rectangle
    angle: float
    """The direction of writing, in degrees clockwise from left-to-right."""
    height: float
    """The height of the letters, whatever the angle."""
    confidence: float = 1.0

    def centre(self, angle: float) -> tuple[float, float]:
        """How far along and how far down its centre is, to a reader of text at this angle."""
        left, top, right, bottom = self.box
        x, y = (left + right) / 2, (top + bottom) / 2
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        return x * cos + y * sin, y * cos - x * sin


def rows_of(spans: Iterable[Span], angle: float) -> list[list[Span]]:
    """The rows from top to bottom, each from left to right, to a reader of text at this angle."""
    rows: list[list[Span]] = []
    level = height = 0.0
    for span in sorted(spans, key=lambda span: span.centre(angle)[1]):
        down = span.centre(angle)[1]
        if not rows or down - level > min(height, span.height) / 2:
            rows.append([])
            level, height = down, span.height
        rows[-1].append(span)
    return [sorted(row, key=lambda span: span.centre(angle)[0]) for row in rows]


def combined(own: list[Span], seen: list[Span]) -> list[Span]:
    """A PDF's own text, which is exact, and whatever else the OCR saw on the page."""

    def is_known(span: Span) -> bool:
        parallel = (other for other in own if math.cos(math.radians(other.angle - span.angle)) > 0.95)
        near = [other for other in parallel if other.height < 2 * span.height]
        return sum(_shared_area(span.box, other.box) for other in near) > 0.4 * _shared_area(
            span.box, span.box
        )

    return own + [span for span in seen if not is_known(span)]


def as_lines(spans: list[Span], size: tuple[float, float]) -> list[dict[str, Any]]:
    """The spans in reading order, as the JSON of `Line`."""
    if not spans:
        return []
    angle = median_low(span.angle for span in spans for _ in span.text)
    return [
        {"text": span.text, "box": _fractions(span.box, size), "confidence": round(span.confidence, 3)}
        for row in rows_of(spans, angle)
        for span in row
    ]


def _fractions(box: Rectangle, size: tuple[float, float]) -> list[float]:
    return [round(min(1.0, max(0.0, edge / side)), 4) for edge, side in zip(box, size * 2, strict=True)]


def _shared_area(one: Rectangle, other: Rectangle) -> float:
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    return max(0, width) * max(0, height)
