"""The kinds of value that a field can hold, and when two spellings are the same value."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from typing import Any

from engine.extraction.dates import read_date
from engine.extraction.numbers import read_number
from engine.extraction.text import key_of

Readings = Mapping[str, Any]
"""What a text means under each convention that fits it: a decimal mark, or an order of day and month."""


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    DATE = "date"


def is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def kind_of(value: object) -> Kind:
    """Text of digits alone counts as text, since it is as likely to be an identifier as an amount."""
    text = str(value).strip()
    if is_number(value) or (
        re.search(r"^-|\d[.,]\d|[$\u00a2-\u00a5\u20a0-\u20bf]", text) and read_number(text)
    ):
        return Kind.NUMBER
    return Kind.DATE if not text.isdigit() and read_date(text) else Kind.TEXT


def readings_of(value: object, kind: Kind) -> Readings:
    if kind is Kind.NUMBER:
        return {"plain": Decimal(str(value))} if is_number(value) else read_number(str(value))
    if kind is Kind.DATE:
        return read_date(str(value))
    return {"plain": key} if (key := key_of(str(value))) else {}


def agree(one: Readings, other: Readings) -> bool:
    """Whether two texts can mean the same. If conventions fit both, they must agree under one of those."""
    if shared := one.keys() & other.keys():
        return any(one[convention] == other[convention] for convention in shared)
    return not set(one.values()).isdisjoint(other.values())


def same_value(one: object, other: object) -> bool:
    """Whether two values differ at most in spelling."""
    if one is None or other is None or one == other:
        return one == other
    kinds = {kind_of(one), kind_of(other)}
    kind = next(kind for kind in (Kind.NUMBER, Kind.DATE, Kind.TEXT) if kind in kinds)
    return agree(readings_of(one, kind), readings_of(other, kind))
