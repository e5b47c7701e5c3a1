"""Bounds on an expression's work. It runs on the thread that schedules every run of its worker."""

import math
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import wraps
from itertools import islice
from typing import Any, TypeVar

from jinja2.exceptions import SecurityError

from engine.core.limits import LIMITS

MOST_SECONDS = 1.0
"""The limit is on processor time, so that a busy or frozen machine fails no step."""

_MOST_BITS = 10_000
_HUGE_WIDTH = re.compile(r"\d{7}")
_LONGEST_WORD = 5000
_SLOW_SEARCHES = ("trim", "strip", "lstrip", "rstrip", "rfind", "rindex", "rpartition", "rsplit")
"""At worst, these compare each character of a text with each of their argument, in one call of C code."""
_MOST_COMPARISONS = 4 * 10**9
_LONG_TEXT = 10_000
_T = TypeVar("_T")


class _Budget(threading.local):
    until = math.inf
    """The thread's processor time at which the expression fails. Outside an expression, it is infinite."""
    not_before = math.inf
    """The earliest that this can be by `time.monotonic`, which is much cheaper to read."""


_budget = _Budget()


def within_limit(work: Callable[..., _T], *args: Any) -> _T:
    """Calls `work` under the time limit. A call inside another shares that one's time."""
    if _budget.until != math.inf:
        check_clock()
        return work(*args)
    _budget.not_before = time.monotonic() + MOST_SECONDS
    _budget.until = time.thread_time() + MOST_SECONDS
    try:
        return work(*args)
    finally:
        _budget.until = _budget.not_before = math.inf


def check_clock() -> None:
    if time.monotonic() > _budget.not_before:
        if (left := _budget.until - time.thread_time()) < 0:
            raise SecurityError(f"It took over {MOST_SECONDS:g} s. Do work of that size in a tool.")
        _budget.not_before = time.monotonic() + left


def interruptible(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a library's filter whose own loops can take minutes on a long text.

    A profiling hook is the only way into those loops. It checks the clock at each call that they make.
    """
    at = subject_position(function)

    @wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if len(args[at]) < _LONG_TEXT:
            return function(*args, **kwargs)
        before = sys.getprofile()
        sys.setprofile(lambda *_: check_clock())
        try:
            return function(*args, **kwargs)
        finally:
            sys.setprofile(before)

    return watched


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
        check_clock()
    return "".join(kept)


def check_arithmetic(operator: str, left: int, right: int) -> None:
    bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
    if bits > _MOST_BITS and abs(left) > 1:
        raise SecurityError(f"The result of {operator} would be too large a number.")


def check_call(name: str, subject: Any, arguments: Iterable[Any]) -> None:
    """Refuses the filters and text methods that could give a vast result, or take long and not be stopped."""
    given = list(arguments)
    if name in ("center", "ljust", "rjust", "zfill", "batch", "slice"):
        check_size(max((each for each in given if isinstance(each, int)), default=0))
    elif name in ("indent", "expandtabs"):
        width = max([_longest_text(given), *(each for each in given if isinstance(each, int))])
        check_size(width * (1 + str(subject).count("\n" if name == "indent" else "\t")))
    elif name == "wordwrap" and (between := _longest_text(given)) > 1:
        width = next((each for each in given if type(each) is int and each > 0), 79)
        check_size(between * (len(subject) // width + subject.count("\n")))
    elif name == "translate" and given and isinstance(given[0], dict | list):
        check_size(
            len(subject) * _longest_text(given[0].values() if isinstance(given[0], dict) else given[0])
        )
    elif name in _SLOW_SEARCHES and len(subject) * _longest_text(given) > _MOST_COMPARISONS:
        raise SecurityError(f"`{name}` could take over {MOST_SECONDS:g} s on texts this long.")
    elif name == "replace" and len(given) > 1:
        check_size(str(subject).count(str(given[0])) * len(str(given[1])))
    elif name == "join" and given and isinstance(given[0], Sized):
        check_size(len(subject) * (len(given[0]) - 1))
    elif name == "urlize" and max(map(len, subject.split()), default=0) > _LONGEST_WORD:
        # Its regular expressions take time by the square of a word's length, and cannot be interrupted.
        raise SecurityError(f"`urlize` cannot take a word of over {_LONGEST_WORD:,} characters.")


def _longest_text(values: Iterable[Any]) -> int:
    return max((len(each) for each in values if isinstance(each, str)), default=0)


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
