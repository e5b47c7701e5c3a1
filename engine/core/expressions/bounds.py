"""Bounds on an expression's work. It runs on the thread that schedules every run of its worker."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from itertools import islice
from typing import Any

from jinja2.exceptions import SecurityError

from engine.core.limits import LIMITS

MOST_SECONDS = 1.0
"""The limit is on processor time, so that a busy or frozen machine fails no step."""

_MOST_BITS = 10_000
_HUGE_WIDTH = re.compile(r"\d{7}")
_budget = threading.local()


def start_clock() -> None:
    _budget.until = time.thread_time() + MOST_SECONDS


def check_clock() -> None:
    if time.thread_time() > _budget.until:
        raise SecurityError(f"It took over {MOST_SECONDS:g} s. Do work of that size in a tool.")


def time_limited(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        check_clock()
        yield item


def listed(items: Iterator[Any]) -> list[Any]:
    """Reads the clock only now and then, as that costs more than most filters spend on an item."""
    found: list[Any] = []
    while some := list(islice(items, 32)):
        check_clock()
        found += some
    return found


def check_size(size: int) -> None:
    if size > LIMITS.max_value_bytes:
        raise SecurityError(f"The result would be over {LIMITS.describe('max_value_bytes')}.")


def joined(pieces: Iterable[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        size += len(piece)
        check_size(size)
    return "".join(kept)


def check_arithmetic(operator: str, left: int, right: int) -> None:
    bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
    if bits > _MOST_BITS and abs(left) > 1:
        raise SecurityError(f"The result of {operator} would be too large a number.")


def check_call(name: str, subject: Any, arguments: Iterable[Any]) -> None:
    """Refuses the filters and text methods whose result can be vastly larger than their arguments."""
    given = list(arguments)
    if name in ("center", "ljust", "rjust", "zfill", "batch", "slice"):
        check_size(max((each for each in given if isinstance(each, int)), default=0))
    elif name in ("indent", "expandtabs") and given and isinstance(given[0], int):
        check_size(given[0] * (1 + str(subject).count("\n" if name == "indent" else "\t")))
    elif name == "replace" and len(given) > 1:
        check_size(str(subject).count(str(given[0])) * len(str(given[1])))


def check_width(spec: str) -> None:
    if _HUGE_WIDTH.search(spec):
        raise SecurityError("A format's width must be under a million.")


def subject_position(function: Callable[..., Any]) -> int:
    """Which argument of a filter is the value before the `|`. Jinja passes some their context first."""
    return 1 if hasattr(function, "jinja_pass_arg") else 0


def bounded_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    skipped = subject_position(function)

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        check_call(name, args[skipped], [*args[skipped + 1 :], *kwargs.values()])
        return function(*args, **kwargs)

    return checked
