"""`%`, the `format` filter and `str.format` in expressions: values are spelt as JSON, and rounded alike."""

import re
from collections.abc import Iterator
from typing import Any

from jinja2.sandbox import SandboxedFormatter

from engine.core.expressions import bounds
from engine.core.expressions.arithmetic import rounded
from engine.core.expressions.values import as_text, described, present

_PERCENT_FIELD = re.compile(r"%(?:\((?P<key>[^)]*)\))?(?P<spec>[-+ #0-9.]*.?)", re.DOTALL)
_FIXED_POINT = re.compile(r"\.(\d+)([fF%])$")


def percent_format(template: str, given: Any) -> str:
    return bounds.joined(_percent_pieces(template, given))


def _percent_pieces(template: str, given: Any) -> Iterator[str]:
    values = iter(given if isinstance(given, tuple) else (given,))
    mismatch = TypeError("The format's fields do not match the values that it was given.")
    done = 0
    for match in _PERCENT_FIELD.finditer(template):
        yield template[done : match.start()]
        key, spec, done = match["key"], match["spec"], match.end()
        if spec == "%":
            yield "%"
            continue
        try:
            value = next(values) if key is None else given[key]
        except (StopIteration, LookupError, TypeError):
            raise mismatch from None
        yield _percent_field(spec, present(value))
    if not isinstance(given, dict) and list(values):
        raise mismatch
    yield template[done:]


def _percent_field(spec: str, value: Any) -> str:
    bounds.check_width(spec)
    if spec.endswith(("s", "r", "a")):
        return f"%{spec[:-1]}s" % as_text(value)
    if spec.endswith(("d", "i", "u")) and isinstance(value, float) and not value.is_integer():
        raise ValueError(f"%{spec} would cut {described(value)} short. Round it first, or use %s.")
    return f"%{spec}" % (_rounded_for(spec, value),)


def format_filter(value: Any, *args: Any, **kwargs: Any) -> str:
    if args and kwargs:
        raise TypeError("`format` takes its values either by position or by name.")
    return percent_format(as_text(value), kwargs or args)


class JsonFormatter(SandboxedFormatter):
    """Serves one call, and counts the size of what that gives."""

    _size = 0

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return as_text(value) if conversion else value

    def format_field(self, value: Any, format_spec: str) -> str:
        bounds.check_width(format_spec)
        is_number = type(value) in (int, float)
        text = format(_rounded_for(format_spec, value) if is_number else as_text(value), format_spec)
        self._size += len(text)
        bounds.check_size(self._size)
        return text


def _rounded_for(spec: str, value: Any) -> Any:
    if isinstance(value, float) and (fixed := _FIXED_POINT.search(spec)):
        return rounded(value, int(fixed[1]) + (2 if fixed[2] == "%" else 0))
    return value
