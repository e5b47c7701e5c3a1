"""Compares texts by their letters and digits, as OCR keeps those better than spaces and punctuation."""

import re
import unicodedata
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese put no space after a word.
_WORD_BREAK = re.compile(
    rf"\s+|(?<=[:\uff1a#;)])|(?=\()|(?<=\D[.,])|(?<=,)(?=\D)|(?<=[{_UNSPACED}])|(?=[{_UNSPACED}])"
)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_DIGIT_LOOKALIKES = str.maketrans("oqdiljzsgb", "0001112568")


def key_of(text: str) -> str:
    """The letters and digits of `text`, without case or accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def narrow(text: str) -> str:
    """`text` with ASCII in place of full-width digits and punctuation, and of the same length."""
    return text.translate(_FULL_WIDTH)


def word_ranges(text: str) -> list[tuple[int, int]]:
    """The start and end of each word. A label that touches its value, as in `No:12`, is a word by itself."""
    edges = [0, *(edge for gap in _WORD_BREAK.finditer(text) for edge in gap.span()), len(text)]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def trigrams(key: str) -> list[str]:
    return [key[start : start + 3] for start in range(len(key) - 2)]


@lru_cache(4096)
def shape_of(text: str) -> str:
    """The pattern of `text`: `INV-2041` has the shape `A-9`."""
    marks = ("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text)
    return "".join(mark for mark, _ in groupby(marks))


def similarity(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


def differ_by_slips(one: str, other: str) -> bool:
    """Whether OCR could have read one key as the other.

    A slip is one or two characters long, so another word is none. A digit may only become a letter like it.
    """
    for change, start, end, other_start, other_end in SequenceMatcher(None, one, other, False).get_opcodes():
        ours, theirs = one[start:end], other[other_start:other_end]
        if change == "equal" or ours.translate(_DIGIT_LOOKALIKES) == theirs.translate(_DIGIT_LOOKALIKES):
            continue
        if max(len(ours), len(theirs)) > 2 or any(map(str.isdigit, ours + theirs)):
            return False
    return True
