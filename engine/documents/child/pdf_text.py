"""Joins the characters of a PDF's page into the lines that a person sees."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from .layout import Rectangle, Span, rows_of

# Gaps, as multiples of the height of the letters.
_WORD_GAP = 0.15
_COLUMN_GAP = 1.0
_UNKNOWN = "\ufffd"
_BREAKING_HYPHENS = "\x02\xad\ufffe"


def spans_of(page: pdfium.PdfPage) -> list[Span]:
    """The page's text. It is empty if the fonts do not say which characters they draw."""
    by_angle = defaultdict(list)
    for word in _words(page):
        by_angle[word.angle].append(word)
    spans = [
        span for angle, words in by_angle.items() for row in rows_of(words, angle) for span in _join(row)
    ]
    for span in spans:  # PDFium gives a character beyond U+FFFF as two halves.
        span.text = span.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = "".join(span.text for span in spans)
    return [] if text.count(_UNKNOWN) > len(text) / 5 else spans


def _words(page: pdfium.PdfPage) -> list[Span]:
    """Characters that follow each other both in the file and on the page."""
    words: list[Span] = []
    last = None
    for character in _characters(page):
        if character and last and _adjoins(last, character):
            _extend(words[-1], character, "")
        elif character:
            words.append(Span(character.text, character.box, character.angle, character.height))
        last = character
    return words


def _adjoins(one: Span, other: Span) -> bool:
    drop = abs(one.centre(one.angle)[1] - other.centre(one.angle)[1])
    return one.angle == other.angle and drop < one.height / 2 and _gap(one, other) < one.height / 2


def _join(row: list[Span]) -> Iterator[Span]:
    """Joins a row's words, except across a gap as wide as that between two columns."""
    start = 0
    for end in range(1, len(row) + 1):
        if end == len(row) or _gap(row[end - 1], row[end]) > _COLUMN_GAP * row[end].height:
            yield _line(row[start:end])
            start = end


def _line(words: list[Span]) -> Span:
    directions = [unicodedata.bidirectional(letter) for word in words for letter in word.text]
    if directions.count("R") + directions.count("AL") > directions.count("L"):
        words = words[::-1]
    line = Span(words[0].text, words[0].box, words[0].angle, words[0].height)
    for before, word in pairwise(words):
        touches = abs(_gap(before, word)) < _WORD_GAP * word.height
        _extend(line, word, "" if touches else " ")
    return line


def _extend(span: Span, other: Span, separator: str) -> None:
    one, two = span.box, other.box
    span.text += separator + other.text
    span.box = min(one[0], two[0]), min(one[1], two[1]), max(one[2], two[2]), max(one[3], two[3])
    span.height = max(span.height, other.height)


def _gap(one: Span, other: Span) -> float:
    """The empty distance between two spans, along the direction of writing."""
    cos, sin = abs(math.cos(math.radians(one.angle))), abs(math.sin(math.radians(one.angle)))
    lengths = sum((box[2] - box[0]) * cos + (box[3] - box[1]) * sin for box in (one.box, other.box))
    return abs(other.centre(one.angle)[0] - one.centre(one.angle)[0]) - lengths / 2


def _characters(page: pdfium.PdfPage) -> Iterator[Span | None]:
    """Each character within the crop box, in the file's order, with None for a space."""
    visible, rotation, (width, height) = page.get_bbox(), page.get_rotation(), page.get_size()
    edges, matrix = raw.FS_RECTF(), raw.FS_MATRIX()
    with closing(page.get_textpage()) as text_page:
        handle = text_page.raw
        for index in range(text_page.count_chars()):
            letter = chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF))
            if raw.FPDFText_HasUnicodeMapError(handle, index) == 1:
                letter = _UNKNOWN
            elif letter.isspace():
                yield None
                continue
            elif letter in _BREAKING_HYPHENS:
                letter = "-"
            elif unicodedata.category(letter) in ("Cc", "Co"):
                letter = _UNKNOWN
            raw.FPDFText_GetLooseCharBox(handle, index, edges)
            box = _as_seen((edges.left, edges.bottom, edges.right, edges.top), visible, rotation)
            if 0 <= box[0] + box[2] <= 2 * width and 0 <= box[1] + box[3] <= 2 * height:
                raw.FPDFText_GetMatrix(handle, index, matrix)
                angle = round(rotation - math.degrees(math.atan2(matrix.b, matrix.a))) % 360
                upright = not 45 < angle % 180 < 135
                yield Span(letter, box, angle, box[3] - box[1] if upright else box[2] - box[0])


def _as_seen(box: Rectangle, visible: Rectangle, rotation: int) -> Rectangle:
    """A PDF measures upwards, from the corner of the page before it is cropped and turned."""
    left, top, right, bottom = (
        box[0] - visible[0],
        visible[3] - box[3],
        box[2] - visible[0],
        visible[3] - box[1],
    )
    width, height = visible[2] - visible[0], visible[3] - visible[1]
    for _ in range(rotation // 90):
        left, top, right, bottom = height - bottom, left, height - top, right
        width, height = height, width
    return left, top, right, bottom
