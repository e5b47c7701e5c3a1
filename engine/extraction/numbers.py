"""Finds numbers in text, whether they are written 1,234.56, 1.234,56, 1 234,56 or 1'234.56."""

import re
from collections.abc import Iterator
from decimal import Decimal

from engine.extraction.text import narrow

Readings = dict[str, Decimal]
"""What a number means under each decimal mark that it could have been written with."""

_MINUS = r"\-\u2212\u2013"
_PLAIN = re.compile(r"(?:\d|(?<![\w.,])[.,](?=\d))(?:[.,'\u2019]?\d)*")
# A space may part two numbers or lie inside one, so these are found in addition to their parts.
_SPACED = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:\s\d{3}){1,5}(?:[.,]\d+)?|\d{1,9}(?:[.,] | [.,])\d\d)(?!\d)")
_FORMS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:_\d{3})+))(?:\.(\d+))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[._]\d{3})+)(?:,(\d+))?"),
}
_CURRENCY = r"(?:[A-Z]{0,3}[$\u00a2-\u00a5\u20a0-\u20bf]|[A-Z]{1,3}\.?|[A-Za-z][a-z]\.?)"
_SIGN_BEFORE = re.compile(rf"(?<![\w{_MINUS}])(?:{_CURRENCY})?([{_MINUS}](?:{_CURRENCY} ?)?)$")
_SIGN_AFTER = re.compile(rf"[{_MINUS}](?!\S)")
_BRACKET_BEFORE = re.compile(rf"\((?:{_CURRENCY} ?)?$")
_UNIT = re.compile(rf"\s*(?:{_CURRENCY}|%|[.,]-)?\s*")
_LONGEST = 30


def find_numbers(text: str) -> Iterator[tuple[int, int, Readings]]:
    """The start, end and readings of each number. `-5.00`, `5.00-` and `(5.00)` are negative."""
    text = narrow(text)
    for match in (*_PLAIN.finditer(text), *_SPACED.finditer(text)):
        if not (readings := _read(match[0])):
            continue
        start, end = match.span()
        has_cents = bool(re.search(r"[.,]\d\d$", match[0]))
        if sign := _SIGN_BEFORE.search(text, max(0, start - 10), start):
            start = sign.start(1)
        elif has_cents and _SIGN_AFTER.match(text, end):
            end += 1
        elif (
            has_cents
            and text.startswith(")", end)
            and (bracket := _BRACKET_BEFORE.search(text, max(0, start - 10), start))
        ):
            start, end = bracket.start(), end + 1
        negative = (start, end) != match.span()
        yield start, end, {mark: -number if negative else number for mark, number in readings.items()}


def read_number(text: str) -> Readings:
    """The readings of `text`, if it is one number, with at most a currency or a percent sign beside it."""
    for start, end, readings in find_numbers(text):
        if _UNIT.fullmatch(text[:start]) and _UNIT.fullmatch(text[end:]):
            return readings
    return {}


def _read(printed: str) -> Readings:
    if len(printed) > _LONGEST:
        return {}
    printed = re.sub(r"[\s'\u2019]", "_", re.sub(r" ?([.,]) ?", r"\1", printed))
    matches = {mark: form.fullmatch(printed) for mark, form in _FORMS.items()}
    return {
        mark: Decimal(re.sub(r"\D", "", match[1]) + (f".{match[2]}" if match[2] else ""))
        for mark, match in matches.items()
        if match
    }
