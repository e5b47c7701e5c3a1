"""Arithmetic for expressions. Amounts are worked out as the decimals that they were written as."""

import math
import operator
from collections.abc import Callable
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, localcontext
from fractions import Fraction
from typing import Any

from engine.core.expressions import bounds
from engine.core.expressions.comparisons import is_numeral
from engine.core.expressions.values import as_text, described

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}

_ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
_EXACT = Context(prec=MAX_PREC)
_MOST_PLACES = 400
_NO_DEFAULT: Any = object()


def calculate(symbol: str, left: Any, right: Any) -> Any:
    if not (isinstance(left, int | float) and isinstance(right, int | float)):
        return _join_or_repeat(symbol, left, right)
    if symbol in ("/", "//", "%") and not right:
        raise ZeroDivisionError("It is a division by zero.")
    if isinstance(left, int) and isinstance(right, int):
        if symbol in ("*", "**"):
            bounds.check_arithmetic(symbol, left, right)
    elif symbol != "**" and _is_short(left) and _is_short(right):
        # In binary, 19.99 * 100 is 1998.9999999999998, which `int` would make a cent too little.
        return float(OPERATORS[symbol](Fraction(_decimal(left)), Fraction(_decimal(right))))
    result = OPERATORS[symbol](left, right)
    if isinstance(result, complex) or (isinstance(result, float) and not math.isfinite(result)):
        raise ArithmeticError(f"The result of {symbol} is no number that JSON can hold.")
    return result


def total(items: list[Any], start: Any) -> Any:
    if isinstance(start, list):  # Jinja's way to flatten a list of lists.
        return sum(bounds.time_limited(items), start)
    numbers = [_number(each, "sum") for each in bounds.time_limited((start, *items))]
    if all(isinstance(each, int) for each in numbers):
        return sum(numbers)
    if not all(map(_is_short, bounds.time_limited(numbers))):
        return math.fsum(numbers)
    with localcontext(_EXACT):
        return to_float(float(sum(map(_decimal, bounds.time_limited(numbers)))))


def rounded(value: Any, precision: int = 0, method: str = "common") -> int | float:
    """Halves go away from zero. Python takes 2.5 to 2, and 2.675 to 2.67."""
    if method not in _ROUNDINGS:
        raise ValueError("The method of `round` must be common, ceil or floor.")
    if not isinstance(precision, int) or abs(precision) > _MOST_PLACES:
        raise ValueError(f"`round` cannot take {described(precision)} as its number of places.")
    step = Decimal(1).scaleb(-precision)
    result = _decimal(_number(value, "round")).quantize(step, _ROUNDINGS[method], _EXACT)
    return int(result) if isinstance(value, int) else float(result) + 0.0  # Adding zero turns -0.0 into 0.0.


def to_float(value: Any, default: Any = _NO_DEFAULT) -> Any:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    return _default_for(value, default, "float")


def to_int(value: Any, default: Any = _NO_DEFAULT, base: int = 10) -> Any:
    try:
        return int(value, base) if isinstance(value, str) else int(value)
    except (TypeError, ValueError, OverflowError):
        if base == 10 and isinstance(value, str) and to_float(value, None) is not None:
            return int(Decimal(value))
    return _default_for(value, default, "int")


def _default_for(value: Any, default: Any, name: str) -> Any:
    if default is _NO_DEFAULT:
        advice = f"Correct the value, or say what to use in its place, as in `{name}(0)`."
        raise ValueError(f"`{name}` cannot read {described(value)} as a number. {advice}")
    return default


def _join_or_repeat(symbol: str, left: Any, right: Any) -> Any:
    """`+` and `*` on text and lists. Where the text spells a number, arithmetic may have been meant."""
    if symbol == "+" and not (is_numeral(left) and is_numeral(right)):
        if any(isinstance(left, kind) and isinstance(right, kind) for kind in (str, list, tuple)):
            bounds.check_size(len(left) + len(right))
            return left + right
    elif symbol == "*":
        count, repeated = (left, right) if isinstance(left, int) else (right, left)
        if isinstance(repeated, str | list | tuple) and isinstance(count, int) and not is_numeral(repeated):
            bounds.check_size(len(as_text(repeated)) * count)
            return repeated * count
    has_text = isinstance(left, str) or isinstance(right, str)
    advice = " Make text a number with `| float`, or join texts with `~`." if has_text else ""
    raise TypeError(f"{symbol} cannot take {described(left)} and {described(right)}.{advice}")


def _number(value: Any, name: str) -> int | float:
    if not isinstance(value, int | float):
        raise TypeError(f"`{name}` needs a number, not {described(value)}.")
    return value


def _decimal(number: int | float) -> Decimal:
    return Decimal(number if isinstance(number, int) else repr(number))


def _is_short(number: int | float) -> bool:
    """False for such as 1 / 3, whose digits were cut off: taken as exact, three of it would not make 1."""
    return isinstance(number, int) or float(f"{number:.15g}") == number
