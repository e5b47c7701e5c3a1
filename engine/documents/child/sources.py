"""What PDFs and images have in common."""

import math
from typing import Protocol

from PIL.Image import Image

from .layout import Span

Size = tuple[float, float]

_PICTURE_PIXELS = 4_000_000  # An A4 page at 200 dots an inch.


class Refused(Exception):
    """The file cannot be read. `engine.documents.errors` has a sentence for each cause."""

    def __init__(self, cause: str, detail: str = "") -> None:
        self.cause, self.detail = cause, detail


class Source(Protocol):
    """An open document. Pages count from 0 here, and are turned as a person sees them."""

    def count(self, most: int) -> int:
        """The number of pages. It may stop counting once it is past `most`."""

    def size(self, index: int) -> Size: ...

    def picture(self, index: int, longest_side: int) -> Image:
        """The page in RGB, on white."""

    def own_text(self, index: int) -> tuple[list[Span], bool]:
        """The text that the file spells out, and whether the page may show more that only OCR can read."""

    def close(self) -> None: ...


def picture_size(size: Size, longest_side: int, largest_scale: float) -> tuple[int, int]:
    width, height = size
    scale = min(largest_scale, longest_side / max(size), math.sqrt(_PICTURE_PIXELS / (width * height)))
    return max(1, round(width * scale)), max(1, round(height * scale))


def check_pixels(size: tuple[int, int], most: int) -> None:
    if size[0] * size[1] > most:
        raise Refused("pixels", f"{size[0]:,} by {size[1]:,}")
