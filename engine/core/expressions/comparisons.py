"""Comparisons and conditions in expressions. Text that spells a number or a boolean is never guessed at."""

import operator
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from engine.core.expressions import bounds
from engine.core.expressions.values import described, plain, present

_NO = frozenset({"false", "no", "n", "off", "0"})
_YES = frozenset({"true", "yes", "y", "on", "1"})
_DIGIT = re.compile(r"\d")
_NUMERAL = re.compile(r"\s*[-+]?[$€£¥]?\.?\d[\d.,]*+\s*+[$€£¥%]?\s*")
_CONVERT = "Convert one side, with `| float` or `| string`, or give the field a type in its schema."
_COMPARE = "Compare the text, as in `== 'true'` or `!= ''`, or make the field a boolean in its schema."


def is_numeral(value: Any) -> bool:
    """Whether it is text that a person would read as a number, such as "12" or "$1,250.00"."""
    return isinstance(value, str) and _NUMERAL.fullmatch(value) is not None


def not_text(value: Any) -> Any:
    """For a condition that decides whether a step runs or a person is asked, where no text will do."""
    if isinstance(value, str):
        raise TypeError(f"The condition gave {described(value)}, not true or false. {_COMPARE}")
    return value


def as_condition(value: Any) -> Any:
    """For any other condition. Text is true unless it is empty, so text that says no is refused."""
    return not_text(value) if isinstance(value, str) and value.strip().lower() in _NO else value


def equal(left: Any, right: Any) -> bool:
    """Raises if the two may differ only because one is text that spells the other's type."""
    bounds.check_clock()
    left, right = _as_data(left), _as_data(right)
    if left == right:
        return True
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    if _may_spell(left, right) or _may_spell(right, left):
        raise TypeError(f"It cannot compare {described(left)} with {described(right)}. {_CONVERT}")
    return False


def is_in(value: Any, seq: Any) -> bool:
    bounds.check_clock()
    value = _as_data(value)
    if isinstance(present(seq), str) and isinstance(value, str):
        return value in seq
    if isinstance(seq, str) or not isinstance(seq, Collection):
        raise TypeError(f"`in` cannot look for {described(value)} in {described(seq)}.")
    if value in seq:
        return True
    if not isinstance(value, list | dict) and set(map(type, seq)) == {type(value)}:
        return False  # The usual case, in which no item needs a closer look.
    return any(equal(value, each) for each in seq)


def check_order(values: list[Any]) -> None:
    """Refuses numbers that are held as text, by whose order "900" would come after "1000"."""
    if len(values) > 1 and is_numeral(values[0]) and all(map(is_numeral, bounds.time_limited(values))):
        shapes = {_DIGIT.sub("0", each): each for each in bounds.time_limited(values)}
        if len(shapes) > 1 or "-" in values[0]:  # Digits in the same places sort alike either way.
            first, second = (list(shapes.values()) if len(shapes) > 1 else values)[:2]
            advice = "Make them numbers, with `| float` or a type in their schema."
            raise TypeError(f"It would order {described(first)} and {described(second)} as text. {advice}")


def _ordered(holds: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    left, right = plain(left), plain(right)
    if isinstance(left, str):
        check_order([left, right])
    try:
        return holds(left, right)
    except TypeError:
        advice = f" {_CONVERT}" if isinstance(left, str) or isinstance(right, str) else ""
        raise TypeError(f"It cannot compare {described(left)} with {described(right)}.{advice}") from None


def _as_data(value: Any) -> Any:
    """Like `plain`, but it does not copy a large value merely to find that it is not null."""
    return value if type(value) in (dict, list) else plain(value)


def _may_spell(text: Any, other: Any) -> bool:
    if not isinstance(text, str) or not isinstance(other, int | float):
        return False
    return text.strip().lower() in _NO | _YES if isinstance(other, bool) else bool(_DIGIT.search(text))


COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": equal,
    "ne": lambda left, right: not equal(left, right),
    "lt": partial(_ordered, operator.lt),
    "lteq": partial(_ordered, operator.le),
    "gt": partial(_ordered, operator.gt),
    "gteq": partial(_ordered, operator.ge),
    "in": is_in,
    "notin": lambda value, seq: not is_in(value, seq),
}
"""By the names that Jinja's parser gives the operators."""


def compare(left: Any, *rest: Any) -> bool:
    """A chain such as `0 < n <= 9`, given as `0, "lt", n, "lteq", 9`."""
    for name, right in zip(rest[::2], rest[1::2], strict=True):
        if not COMPARISONS[name](left, right):
            return False
        left = right
    return True
