"""Jinja's filters and tests, changed wherever they would give a plausible wrong answer for JSON data."""

import json
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import signature
from typing import Any

from jinja2 import Environment, Undefined, pass_context, pass_environment
from jinja2.filters import FILTERS, make_attrgetter, make_multi_attrgetter
from jinja2.runtime import Context
from jinja2.tests import TESTS

from engine.core.expressions import arithmetic, bounds
from engine.core.expressions.comparisons import COMPARISONS, as_condition, check_order, equal
from engine.core.expressions.formatting import format_filter
from engine.core.expressions.values import as_text, described, plain, present
from engine.core.values import dump

Function = Callable[..., Any]

_OF_TEXT = (
    *("capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "replace", "safe", "string"),
    *("striptags", "title", "trim", "truncate", "upper", "urlize", "wordwrap"),
)
_PICKING = ("map", "reject", "rejectattr", "select", "selectattr")
_OF_LISTS = ("batch", "groupby", "join", "max", "min", "slice", "sort", "sum", "unique")
_JINJA: dict[str, Any] = FILTERS


def filters() -> dict[str, Function]:
    table: dict[str, Function] = {
        **_JINJA,
        "float": arithmetic.to_float,
        "format": format_filter,
        "int": arithmetic.to_int,
        "join": _join,
        "pprint": lambda value: _tojson(value, 2),
        "replace": _replace,
        "round": arithmetic.rounded,
        "sum": _sum,
        "tojson": _tojson,
        "urlencode": _urlencode,
        "wordcount": _wordcount,
        "xmlattr": _with_subject(_JINJA["xmlattr"], _attributes),
    }
    del table["random"]  # A step's input must be the same each time that it is worked out.
    for name in ("batch", "slice"):
        table[name] = _in_groups(name, table[name])
    for name in ("striptags", "title", "urlize", "wordwrap"):
        table[name] = bounds.interruptible(table[name])
    for name in ("batch", "center", "indent", "replace", "slice", "trim", "urlize", "wordwrap"):
        table[name] = bounds.bounded_filter(name, table[name])
    for name in ("max", "min", "sort"):
        table[name] = _in_order(table[name])
    for name in ("rejectattr", "selectattr"):
        table[name] = _by_condition(table[name])
    for name in _OF_TEXT:
        table[name] = _with_subject(table[name], as_text)
    for name in _OF_LISTS:
        table[name] = _with_subject(table[name], _items)
    for name in _PICKING:  # There is nothing to pick from a dependency that was skipped.
        table[name] = _with_subject(table[name], lambda value: [] if value is None else _items(value))
    return {name: _strict(each) for name, each in table.items()} | {"default": _default, "d": _default}


def tests() -> dict[str, Function]:
    jinja: dict[str, Any] = TESTS
    table: dict[str, Function] = {
        **jinja,
        "divisibleby": lambda value, num: arithmetic.calculate("%", value, num) == 0,
        "even": lambda value: arithmetic.calculate("%", value, 2) == 0,
        "odd": lambda value: arithmetic.calculate("%", value, 2) == 1,
        "false": lambda value: _same(value, False),
        "true": lambda value: _same(value, True),
        "sameas": _same,
        "in": COMPARISONS["in"],
        "lower": lambda value: isinstance(value, str) and value.islower(),
        "upper": lambda value: isinstance(value, str) and value.isupper(),
        "number": lambda value: type(value) in (int, float),
        "_holds": lambda value: bool(as_condition(value)),
    }
    for operator, names in {
        "eq": ("==", "eq", "equalto"),
        "ne": ("!=", "ne"),
        "lt": ("<", "lt", "lessthan"),
        "lteq": ("<=", "le"),
        "gt": (">", "gt", "greaterthan"),
        "gteq": (">=", "ge"),
    }.items():
        table |= dict.fromkeys(names, COMPARISONS[operator])
    return {name: each if name in ("defined", "undefined") else _strict(each) for name, each in table.items()}


def _strict(function: Function) -> Function:
    """Refuses a missing field, and gives a list for a generator, which is true even when it is empty."""

    @wraps(function)
    def strict(*args: Any, **kwargs: Any) -> Any:
        for each in (*args, *kwargs.values()) if kwargs else args:
            if isinstance(each, Undefined):
                present(each)
        result = function(*args, **kwargs)
        bounds.check_clock()
        return bounds.listed(result) if hasattr(type(result), "__next__") else result

    return strict


def _with_subject(function: Function, convert: Function) -> Function:
    """Converts the value before the `|`."""
    at = bounds.subject_position(function)

    @wraps(function)
    def converted(*args: Any, **kwargs: Any) -> Any:
        return function(*args[:at], convert(args[at]), *args[at + 1 :], **kwargs)

    return converted


def _items(value: Any) -> list[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):  # Text would be taken letter by letter.
        raise TypeError(f"The filter needs a list, not {described(value)}.")
    return list(value)


def _in_order(function: Function) -> Function:
    at = list(signature(function).parameters).index("attribute") - 2

    @wraps(function)
    def checked(environment: Environment, value: list[Any], *args: Any, **kwargs: Any) -> Any:
        attribute = args[at] if len(args) > at else kwargs.get("attribute")
        columns: Iterable[Iterable[Any]] = [value]
        if attribute is not None:
            rows = bounds.listed(map(make_multi_attrgetter(environment, attribute), value))
            columns = zip(*rows, strict=True)
        for keys in columns:
            check_order(bounds.listed(map(present, keys)))
        return function(environment, value, *args, **kwargs)

    return checked


def _in_groups(name: str, function: Function) -> Function:
    at = bounds.subject_position(function) + 1

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        count = args[at] if len(args) > at else kwargs.get("linecount", kwargs.get("slices"))
        if not isinstance(count, int) or count < 1:
            raise ValueError(f"`{name}` needs a whole number above 0, not {described(count)}.")
        return function(*args, **kwargs)

    return checked


def _by_condition(function: Function) -> Function:
    """With no test named, the field is a condition, as in an `if`."""

    @pass_context
    def picked(context: Context, value: list[Any], *args: Any, **kwargs: Any) -> Any:
        return function(context, value, *args, *(["_holds"] if len(args) == 1 else []), **kwargs)

    return picked


def _same(value: Any, other: Any) -> bool:
    return equal(value, other) and type(value) is type(other)


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """Like Jinja's, but also for null, which is what an absent dependency reads as."""
    absent = value is None or isinstance(value, Undefined)
    return default_value if absent or (boolean and not value) else value


@pass_environment
def _join(environment: Environment, value: list[Any], d: Any = "", attribute: Any = None) -> str:
    texts = bounds.listed(map(as_text, map(make_attrgetter(environment, attribute), value)))
    between = as_text(d)
    bounds.check_size(sum(map(len, texts)) + len(between) * (len(texts) - 1))
    return str(between).join(texts)


@pass_environment
def _sum(environment: Environment, value: list[Any], attribute: Any = None, start: Any = 0) -> Any:
    return arithmetic.total(list(map(make_attrgetter(environment, attribute), value)), start)


def _replace(value: str, old: Any, new: Any, count: int | None = None) -> str:
    return str(value).replace(as_text(old), as_text(new), -1 if count is None else count)


def _tojson(value: Any, indent: int | None = None) -> str:
    if indent is None:
        return dump(plain(value))
    bounds.check_size(indent)
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent)
    return bounds.joined(encoder.iterencode(plain(value)))


def _urlencode(value: Any) -> Any:
    value = plain(value)
    if not isinstance(value, dict | list):
        return _JINJA["urlencode"](as_text(value))
    pairs = value.items() if isinstance(value, dict) else map(_items, value)
    return _JINJA["urlencode"](bounds.time_limited((as_text(key), as_text(each)) for key, each in pairs))


def _wordcount(value: Any) -> Any:
    if not isinstance(value, str):
        raise TypeError(f"`wordcount` needs text, not {described(value)}.")
    return _JINJA["wordcount"](value)


def _attributes(value: Any) -> dict[str, str]:
    return {key: as_text(each) for key, each in plain(value).items() if each is not None}
