"""The values inside an expression: how they become JSON data, and how they become text."""

from collections.abc import Iterable
from typing import Any

from jinja2 import StrictUndefined, Undefined

from engine.core.expressions.bounds import check_clock
from engine.core.values import dump, type_name

_SCALARS = frozenset({str, int, float, bool, type(None)})


def present(value: Any) -> Any:
    """The value, unless it stands for a missing field: Jinja puts that error off, and this raises it."""
    if isinstance(value, StrictUndefined):
        value._fail_with_undefined_error()
    return value


def plain(value: Any) -> Any:
    """What an expression gave, as JSON data. A field that was not there raises its error now."""
    if type(value) in _SCALARS:
        return value
    if isinstance(present(value), Undefined):  # An `if` with no `else`.
        return None
    if isinstance(value, str):
        return str(value)
    check_clock()
    if isinstance(value, dict):
        return {key: plain(child) for key, child in value.items()}
    if isinstance(value, Iterable):
        return [plain(child) for child in value]
    raise TypeError(f"JSON cannot hold {type_name(value)}.")


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) is int or isinstance(value, Undefined) else dump(plain(value))


def described(value: Any) -> str:
    """A value as an error message names it: `the text "12"`, `the number 12`, `a list`."""
    value = plain(value)
    if isinstance(value, dict | list):
        return type_name(value)
    text = dump(value)
    text = text if len(text) <= 60 else f"{text[:60]}…"
    if isinstance(value, bool) or value is None:
        return text
    return f"the text {text}" if isinstance(value, str) else f"the number {text}"
