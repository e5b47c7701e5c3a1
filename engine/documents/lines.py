"""What is read from a document: pages of lines, each with its place on the page."""

from dataclasses import dataclass
from typing import Self

from engine.core.values import JsonObject

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of the page as a person sees it."""


@dataclass(frozen=True)
class Line:
    """Words that stand together. A wide gap, such as between two columns, begins another line."""

    text: str
    box: Box
    confidence: float
    """1 for a PDF's own text, and otherwise the OCR's score."""

    def to_json(self) -> JsonObject:
        return {"text": self.text, "box": list(self.box), "confidence": self.confidence}


@dataclass(frozen=True)
class Page:
    number: int
    """Counts from 1."""
    width: float
    """In points for a PDF, and in pixels for an image."""
    height: float
    lines: tuple[Line, ...]
    """From top to bottom, and within a row from left to right."""

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def to_json(self) -> JsonObject:
        lines = [line.to_json() for line in self.lines]
        return {"number": self.number, "width": self.width, "height": self.height, "lines": lines}

    @classmethod
    def from_json(cls, page: JsonObject) -> Self:
        lines = tuple(Line(line["text"], tuple(line["box"]), line["confidence"]) for line in page["lines"])
        return cls(page["number"], page["width"], page["height"], lines)


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...]

    @property
    def text(self) -> str:
        """All lines, with an empty one between two pages."""
        return "\n\n".join(page.text for page in self.pages)

    def to_json(self) -> JsonObject:
        return {"pages": [page.to_json() for page in self.pages]}

    @classmethod
    def from_json(cls, document: JsonObject) -> Self:
        return cls(tuple(Page.from_json(page) for page in document["pages"]))
